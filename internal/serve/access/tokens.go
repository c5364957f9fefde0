package access

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keyring holds the secrets that are accepted. It has their hashes, whose
// comparison takes the same time whatever their length and content.
type keyring struct {
	users, peers []key
	// peerSecret is what this instance shows to the others.
	peerSecret string
}

type key struct {
	hash   [sha256.Size]byte
	rights *Rights
}

// find returns nil for an unknown secret. It always looks at every key.
func find(keys []key, secret string) (rights *Rights) {
	hash := sha256.Sum256([]byte(secret))
	for i := range keys {
		if subtle.ConstantTimeCompare(hash[:], keys[i].hash[:]) == 1 {
			rights = keys[i].rights
		}
	}
	return rights
}

// add accepts a token. Instances know each other by a secret derived from an
// admin's token, which gives away nothing that its holder lacks. They send the
// first and accept all, so a token can be replaced one instance at a time.
func (k *keyring) add(token string, rights *Rights) error {
	switch {
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token is printable ASCII without spaces, such as the output of `openssl rand -hex 32`")
	case find(k.users, token) != nil:
		return errors.New("the same token is given twice: give each once, with all of its rights")
	}
	k.users = append(k.users, key{sha256.Sum256([]byte(token)), rights})
	if rights.admin {
		k.addPeer(token)
	}
	return nil
}

func (k *keyring) addPeer(shared string) {
	mac := hmac.New(sha256.New, []byte(shared))
	mac.Write([]byte("edge peer v1"))
	secret := hex.EncodeToString(mac.Sum(nil))
	k.peers = append(k.peers, key{sha256.Sum256([]byte(secret)), everything})
	k.peerSecret = cmp.Or(k.peerSecret, secret)
}

// newKeyring joins an admin's token and a tokens file, of which either may be absent.
func newKeyring(c Config, file []byte) (*keyring, error) {
	k := &keyring{}
	if c.Token != "" {
		if err := k.add(strings.TrimSpace(c.Token), everything); err != nil {
			return nil, err
		}
	}
	if c.TokensFile != "" {
		if line, err := k.addFile(file); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", c.TokensFile, line, err)
		}
	}
	// Whoever can sign tokens can read everything, so that secret will do where there is no admin.
	if k.peerSecret == "" && c.JWTSecret != "" {
		k.addPeer(strings.TrimSpace(c.JWTSecret))
	}
	if k.peerSecret == "" {
		return nil, fmt.Errorf("%s has no token with `admin: true`, by which instances know each other: add one, or give --token too", c.TokensFile)
	}
	return k, nil
}

var (
	errFileShape = errors.New("expected `tokens:` and under it a list of entries, each with `token` and any of `name`, `read`, `write` and `admin`")
	yamlLine     = regexp.MustCompile(`^yaml: line (\d+):`)
	namePattern  = regexp.MustCompile(`^[^*,\s]+\*?$|^\*$`)
)

// addFile returns an error with its line. None quotes the file or passes on the
// parser's words, since any word of a broken file may be a secret.
func (k *keyring) addFile(file []byte) (line int, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal(file, &document); err != nil {
		line = 1
		if found := yamlLine.FindStringSubmatch(err.Error()); found != nil {
			_, _ = fmt.Sscan(found[1], &line) // They are digits.
		}
		return line, errors.New("this is not YAML: check the indentation, and put quotes around tokens and around \"*\"")
	}
	if len(document.Content) == 0 {
		return 1, errFileShape
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode || len(top.Content) != 2 || top.Content[0].Value != "tokens" || top.Content[1].Kind != yaml.SequenceNode {
		return top.Line, errFileShape
	}
	for _, entry := range top.Content[1].Content {
		if line, err := k.addEntry(entry); err != nil {
			return line, err
		}
	}
	return 0, nil
}

func (k *keyring) addEntry(entry *yaml.Node) (line int, err error) {
	if entry.Kind != yaml.MappingNode {
		return entry.Line, errFileShape
	}
	token, rights, seen := "", &Rights{}, map[string]bool{}
	for pair := range slices.Chunk(entry.Content, 2) {
		name, value := pair[0].Value, pair[1]
		switch {
		case seen[name]:
			err = errors.New("a setting is given twice: start each token's entry with a dash")
		case name == "name":
		case name == "token":
			if value.Decode(&token) != nil {
				err = errors.New("token must be one text: put quotes around it")
			}
		case name == "admin":
			if value.Decode(&rights.admin) != nil {
				err = errors.New("admin must be true or false")
			}
		case name == "read":
			rights.read, err = patternsOf(value)
		case name == "write":
			rights.write, err = patternsOf(value)
		default:
			err = errors.New("an entry takes only token, name, read, write and admin")
		}
		if err != nil {
			return pair[0].Line, err
		}
		seen[name] = true
	}
	if !rights.admin && len(rights.read)+len(rights.write) == 0 {
		return entry.Line, errors.New("this token has no rights: give it read, write or `admin: true`")
	}
	return entry.Line, k.add(token, rights)
}

func patternsOf(value *yaml.Node) (patterns, error) {
	list := patterns{value.Value}
	if value.Kind != yaml.ScalarNode && value.Decode(&list) != nil || slices.ContainsFunc(list, func(p string) bool { return !namePattern.MatchString(p) }) {
		return nil, errors.New(`expected a list of names, each of which may end in a star, such as [totals, "daily_*"] or ["*"]`)
	}
	return list, nil
}
