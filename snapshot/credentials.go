package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var (
	errNoCredentials = errors.New("no S3 credentials")
	errIssuerBusy    = errors.New("it is failing or overloaded")
)

// dialMetadata is a variable so that tests can confine it to loopback.
var dialMetadata = (&net.Dialer{Timeout: 2 * time.Second}).DialContext

// issuerTransport reaches a service that issues credentials. It makes an error
// of a passing failure, which minio would report as it does a refusal.
type issuerTransport struct{ http.RoundTripper }

func (t issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil && passing(response.StatusCode) {
		response.Body.Close()
		return nil, fmt.Errorf("%w (status %d)", errIssuerBusy, response.StatusCode)
	}
	return response, err
}

// secrets is one source of credentials. It never yields anonymous ones,
// as minio's chain does, and remembers what must stay out of errors.
type secrets struct {
	credentials.Provider
	source string
	mend   string // for when the source refuses

	mu     sync.Mutex
	hidden []string
}

// findCredentials picks a source, in the order that [Options] gives.
func findCredentials(o Options, region string, client *http.Client) (*secrets, error) {
	static := func(source, id, secret, token string) (*secrets, error) {
		if id == "" || secret == "" {
			return nil, fmt.Errorf("%w: %s must give both an access key and a secret key", errNoCredentials, source)
		}
		value := credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}
		return &secrets{source: source, Provider: &credentials.Static{Value: value}}, nil
	}
	if o.AccessKey != "" || o.SecretKey != "" {
		return static("the options", o.AccessKey, o.SecretKey, "")
	}
	if id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"); id != "" || secret != "" {
		return static("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", id, secret, os.Getenv("AWS_SESSION_TOKEN"))
	}
	if file := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); file != "" {
		return webIdentity(file, region, client)
	}

	profile, name := &credentials.FileAWSCredentials{}, os.Getenv("AWS_PROFILE")
	value, err := profile.RetrieveWithCredContext(&credentials.CredContext{Client: client})
	switch {
	case err == nil && value.AccessKeyID != "":
		return &secrets{source: fmt.Sprintf("the AWS profile %q", cmp.Or(name, "default")), Provider: &credentials.FileAWSCredentials{}}, nil
	case name != "":
		// Not err's text: a parser's error quotes the line, secret and all.
		return nil, fmt.Errorf("%w: the AWS profile %q is missing, incomplete or expired; check it with `aws configure list`. "+
			"It needs keys, SSO or a credential_process: edge doesn't assume a role_arn", errNoCredentials, name)
	case o.InstanceCredentials:
		return instanceRole(client.Timeout), nil
	}
	return nil, fmt.Errorf("%w: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE, "+
		"or write a profile in ~/.aws/credentials, or allow the machine's role with --s3-instance-credentials", errNoCredentials)
}

// instanceRole asks the container's agent if there is one, and else the machine's metadata service.
func instanceRole(timeout time.Duration) *secrets {
	// No proxy: it would see the credentials, or answer with those of its own machine.
	transport := &http.Transport{DialContext: dialMetadata, DisableKeepAlives: true}
	role := &credentials.IAM{Client: &http.Client{Transport: issuerTransport{transport}, Timeout: timeout}}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return &secrets{Provider: role, source: "the container's role", mend: "; check that the task or pod has one"}
	}
	role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	return &secrets{Provider: role, source: "the instance's role", mend: "; check that it has one and, from a container, that the metadata service's hop limit is at least 2"}
}

func webIdentity(file, region string, client *http.Client) (*secrets, error) {
	endpoint := credentials.DefaultSTSRoleEndpoint
	if region != "" {
		endpoint = "https://sts." + region + ".amazonaws.com"
		if strings.HasPrefix(region, "cn-") {
			endpoint += ".cn"
		}
	}
	s := &secrets{source: "AWS_WEB_IDENTITY_TOKEN_FILE", mend: "; check AWS_ROLE_ARN, and that the role trusts the token's issuer and subject"}
	token := func() (*credentials.WebIdentityToken, error) {
		b, err := os.ReadFile(file) // each time, since it is rotated
		text := strings.TrimSpace(string(b))
		s.hide(text)
		return &credentials.WebIdentityToken{Token: text}, err
	}
	if _, err := token(); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", errNoCredentials, s.source, err)
	}
	s.Provider = &credentials.STSWebIdentity{
		Client: client, RoleARN: os.Getenv("AWS_ROLE_ARN"), GetWebIDTokenExpiry: token,
		STSEndpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), endpoint),
	}
	return s, nil
}

// RetrieveWithCredContext implements [credentials.Provider].
func (s *secrets) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := s.Provider.RetrieveWithCredContext(cc)
	s.hide(value.SecretAccessKey, value.SessionToken)
	_, isProfile := s.Provider.(*credentials.FileAWSCredentials)
	var down *net.OpError
	var slow net.Error
	switch {
	case errors.Is(err, errIssuerBusy), errors.As(err, &down), errors.As(err, &slow) && slow.Timeout():
		return value, fmt.Errorf("get credentials from %s: %w", s.source, err)
	case err != nil && !isProfile:
		return value, fmt.Errorf("%w from %s: %s%s", errNoCredentials, s.source, s.redact(err.Error()), s.mend)
	case err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "":
		return value, fmt.Errorf("%w from %s", errNoCredentials, s.source)
	}
	return value, nil
}

// hide remembers the latest secrets; earlier ones have expired.
func (s *secrets) hide(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if text != "" && !slices.Contains(s.hidden, text) {
			s.hidden = append(s.hidden[max(len(s.hidden)-8, 0):], text)
		}
	}
}

func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.hidden {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}
