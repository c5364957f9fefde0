package kafkaconfig

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These names exist in only one family of clients, and so tell a file's syntax.
var (
	librdkafkaOnly = regexp.MustCompile(`(?m)^\s*(sasl\.(username|password|mechanisms|oauthbearer\.method)|ssl\.(ca|key|certificate)\.location|metadata\.broker\.list)\s*=`)
	javaOnly       = regexp.MustCompile(`(?m)^\s*(sasl\.jaas\.config|ssl\.truststore\.\w+)\s*[=:]`)
)

func readFile(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the Kafka settings: %w", err)
	}
	values, err := parseFile(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// parseFile reads a file as its own client would. A backslash is an escape to
// Java and a character like any other to librdkafka, which matters in a password.
func parseFile(content []byte) (map[string]string, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, errors.New("its text is damaged: save it as UTF-8")
	}
	if !librdkafkaOnly.Match(content) || javaOnly.Match(content) {
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		if !utf8.Valid(content) {
			loader.Encoding = properties.ISO_8859_1 // which is what Java's clients expect
		}
		p, err := loader.LoadBytes(append(content, "\n\n"...))
		if err != nil {
			// Not err's text, which quotes the file.
			return nil, errors.New(`it is no Java properties file: write NAME=VALUE on each line, and a backslash as \\`)
		}
		return p.Map(), nil
	}
	values := map[string]string{}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '[' {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		if !found {
			return nil, fmt.Errorf("line %d is not NAME=VALUE", i+1)
		}
		values[strings.TrimSpace(name)] = value
	}
	return values, nil
}
