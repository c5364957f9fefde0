package kafkaconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	jaasHead   = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\b\s*`)
	jaasOption = regexp.MustCompile(`(?s)^([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)\s*`)
	jaasEscape = regexp.MustCompile(`(?s)\\(.)`)

	errJAAS     = errors.New(`sasl.jaas.config must be like: org.apache.kafka.common.security.plain.PlainLoginModule required username="USER" password="PASSWORD"; (in a file, end each of its lines but the last with a backslash)`)
	errKerberos = errors.New("edge has no Kerberos (GSSAPI): use a listener with SCRAM, PLAIN, OAUTHBEARER or client certificates")
)

// jaasOptions gives the setting that each option of a login module stands for.
var jaasOptions = map[string]string{
	"username": "sasl.username", "password": "sasl.password", "tokenauth": tokenAuth, "serviceName": "sasl.kerberos.service.name",

	"clientId": "sasl.oauthbearer.client.id", "clientSecret": "sasl.oauthbearer.client.secret", "scope": "sasl.oauthbearer.scope",
	// Strimzi's spelling
	"oauth.client.id": "sasl.oauthbearer.client.id", "oauth.client.secret": "sasl.oauthbearer.client.secret",
	"oauth.scope": "sasl.oauthbearer.scope", "oauth.token.endpoint.uri": "sasl.oauthbearer.token.endpoint.url",

	"awsProfileName": "sasl.aws.profile", "awsStsRegion": "sasl.aws.sts.region", "awsRoleArn": "sasl.aws.role.arn",
	"awsRoleSessionName": "sasl.aws.role.session.name", "awsRoleExternalId": "sasl.aws.role.external.id",
}

// tokenAuth says that SCRAM's credentials are a delegation token. Only JAAS can spell it.
const tokenAuth = "sasl.jaas.tokenauth"

// expandJAAS replaces sasl.jaas.config with the settings that librdkafka has for it.
func expandJAAS(values map[string]string) error {
	text := values["sasl.jaas.config"]
	delete(values, "sasl.jaas.config")
	if text == "" {
		return nil
	}
	head := jaasHead.FindStringSubmatch(text)
	if head == nil {
		return errJAAS
	}
	switch module := head[1][strings.LastIndex(head[1], ".")+1:]; module {
	case "PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule", "IAMLoginModule":
	case "Krb5LoginModule":
		return errKerberos
	default:
		return errors.New("sasl.jaas.config names a login module that edge lacks: it has PlainLoginModule, ScramLoginModule, OAuthBearerLoginModule and IAMLoginModule")
	}

	var extensions []string
	for text = text[len(head[0]):]; text != "" && text != ";"; {
		option := jaasOption.FindStringSubmatch(text)
		if option == nil {
			return errJAAS
		}
		name, value := option[1], option[2]
		text = text[len(option[0]):]
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscape.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			extensions = append(extensions, extension+"="+value)
			continue
		}
		setting, ok := jaasOptions[name]
		if !ok {
			// Not its name, which after a stray quote is part of a password.
			return errors.New("sasl.jaas.config has an option that edge doesn't know: it takes username, password, tokenauth, clientId, clientSecret, scope, extension_NAME, awsProfileName, awsStsRegion, awsRoleArn, awsRoleSessionName and awsRoleExternalId")
		}
		if other, given := values[setting]; given && other != value {
			return fmt.Errorf("sasl.jaas.config and %s disagree: keep one", setting)
		}
		values[setting] = value
	}
	if extensions != nil {
		values["sasl.oauthbearer.extensions"] = strings.Join(extensions, ",")
	}
	return nil
}
