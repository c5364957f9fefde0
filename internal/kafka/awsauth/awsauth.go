// Package awsauth finds AWS credentials, for Amazon MSK and for S3, with minio's providers.
package awsauth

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

// NoneError means that no source of credentials for a service is set up, or that
// the source refuses. Any other error is an outage.
type NoneError string

func (e NoneError) Error() string { return "no " + string(e) + " credentials" }

var errIssuerBusy = errors.New("it is failing or overloaded")

// DialMetadata is a variable so that tests can confine it to loopback.
var DialMetadata = (&net.Dialer{Timeout: 2 * time.Second}).DialContext

// Passing reports whether an HTTP status tells of a failure that may end by itself.
func Passing(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// issuerTransport reaches a service that issues credentials. It makes an error
// of a passing failure, which minio would report as it does a refusal.
type issuerTransport struct{ http.RoundTripper }

func (t issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil && Passing(response.StatusCode) {
		response.Body.Close()
		return nil, fmt.Errorf("%w (status %d)", errIssuerBusy, response.StatusCode)
	}
	return response, err
}

// Source is one source of credentials. It never yields anonymous ones,
// as minio's chain does, and remembers what must stay out of errors.
type Source struct {
	credentials.Provider
	// Name is for messages.
	Name string
	none NoneError
	fix  string // for when the source refuses

	mu     sync.Mutex
	hidden []string
}

// Options say where credentials may come from.
type Options struct {
	// Service is what they are for, in messages.
	Service string

	AccessKey, SecretKey string
	// Profile replaces AWS_PROFILE, and comes before the other variables.
	Profile string
	// Instance allows asking for the container's or the machine's role. InstanceFlag is how a user does that.
	Instance     bool
	InstanceFlag string
	// RoleARN names a role to assume with the credentials that are found. RoleFlag is how a user does that.
	RoleARN, ExternalID, SessionName, RoleFlag string
	// Region, Transport and Timeout are for STS. The region defaults to that of the environment.
	Region    string
	Transport http.RoundTripper
	Timeout   time.Duration
}

// Region returns the given one, or else the environment's.
func Region(given string) string {
	return cmp.Or(given, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

// Find picks the first source that is set up: keys in o, keys in the environment,
// a web identity, a profile, and the instance.
func Find(o Options) (*Source, error) {
	o.Region = Region(o.Region)
	client := &http.Client{Transport: issuerTransport{o.Transport}, Timeout: o.Timeout}
	base, err := findBase(o, client)
	if err != nil {
		return nil, err
	}
	base.none = NoneError(o.Service)
	if o.RoleARN == "" {
		return base, nil
	}
	s := &Source{none: base.none, Name: "the role " + o.RoleARN, fix: "; check that it trusts " + base.Name + ", and any external id"}
	s.Provider = &assumedRole{base: credentials.New(base), hide: s.hide, STSAssumeRole: credentials.STSAssumeRole{
		Client: client, STSEndpoint: stsEndpoint(o.Region), Options: credentials.STSAssumeRoleOptions{
			RoleARN: o.RoleARN, ExternalID: o.ExternalID, Location: cmp.Or(o.Region, "us-east-1"),
			RoleSessionName: cmp.Or(o.SessionName, os.Getenv("AWS_ROLE_SESSION_NAME"), "edge"),
		},
	}}
	return s, nil
}

// assumedRole signs each renewal with current credentials, which minio's provider takes to be fixed.
type assumedRole struct {
	credentials.STSAssumeRole
	base *credentials.Credentials
	hide func(...string)
}

func (r *assumedRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	base, err := r.base.GetWithContext(cc)
	if err != nil {
		return base, err
	}
	r.hide(base.SecretAccessKey, base.SessionToken)
	r.Options.AccessKey, r.Options.SecretKey, r.Options.SessionToken = base.AccessKeyID, base.SecretAccessKey, base.SessionToken
	return r.STSAssumeRole.RetrieveWithCredContext(cc)
}

func findBase(o Options, client *http.Client) (*Source, error) {
	static := func(source, id, secret, token string) (*Source, error) {
		if id == "" || secret == "" {
			return nil, fmt.Errorf("%w: %s must give both an access key and a secret key", NoneError(o.Service), source)
		}
		value := credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}
		return &Source{Name: source, Provider: &credentials.Static{Value: value}}, nil
	}
	if o.AccessKey != "" || o.SecretKey != "" {
		return static("the options", o.AccessKey, o.SecretKey, "")
	}
	if id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"); o.Profile == "" && (id != "" || secret != "") {
		return static("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", id, secret, os.Getenv("AWS_SESSION_TOKEN"))
	}
	if file := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); o.Profile == "" && file != "" {
		return webIdentity(file, o, client)
	}

	profile, name := &credentials.FileAWSCredentials{Profile: o.Profile}, cmp.Or(o.Profile, os.Getenv("AWS_PROFILE"))
	value, err := profile.RetrieveWithCredContext(&credentials.CredContext{Client: client})
	switch {
	case err == nil && value.AccessKeyID != "":
		return &Source{Name: fmt.Sprintf("the AWS profile %q", cmp.Or(name, "default")), Provider: &credentials.FileAWSCredentials{Profile: o.Profile}}, nil
	case name != "":
		// Not err's text: a parser's error quotes the line, secret and all.
		return nil, fmt.Errorf("%w: the AWS profile %q is missing, incomplete or expired; check it with `aws configure list`. "+
			"It needs keys, SSO or a credential_process: give a role_arn as %s instead", NoneError(o.Service), name, o.RoleFlag)
	case o.Instance:
		return instanceRole(client.Timeout), nil
	}
	return nil, fmt.Errorf("%w: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE, "+
		"or write a profile in ~/.aws/credentials, or allow the machine's role with %s", NoneError(o.Service), o.InstanceFlag)
}

// instanceRole asks the container's agent if there is one, and else the machine's metadata service.
func instanceRole(timeout time.Duration) *Source {
	// No proxy: it would see the credentials, or answer with those of its own machine.
	transport := &http.Transport{DialContext: DialMetadata, DisableKeepAlives: true}
	role := &credentials.IAM{Client: &http.Client{Transport: issuerTransport{transport}, Timeout: timeout}}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return &Source{Provider: role, Name: "the container's role", fix: "; check that the task or pod has one"}
	}
	role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	return &Source{Provider: role, Name: "the instance's role", fix: "; check that it has one and, from a container, that the metadata service's hop limit is at least 2"}
}

func stsEndpoint(region string) string {
	endpoint := credentials.DefaultSTSRoleEndpoint
	if region != "" {
		endpoint = "https://sts." + region + ".amazonaws.com"
		if strings.HasPrefix(region, "cn-") {
			endpoint += ".cn"
		}
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), endpoint)
}

func webIdentity(file string, o Options, client *http.Client) (*Source, error) {
	s := &Source{Name: "AWS_WEB_IDENTITY_TOKEN_FILE", fix: "; check AWS_ROLE_ARN, and that the role trusts the token's issuer and subject"}
	token := func() (*credentials.WebIdentityToken, error) {
		b, err := os.ReadFile(file) // each time, since it is rotated
		text := strings.TrimSpace(string(b))
		s.hide(text)
		return &credentials.WebIdentityToken{Token: text}, err
	}
	if _, err := token(); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", NoneError(o.Service), s.Name, err)
	}
	s.Provider = &credentials.STSWebIdentity{
		Client: client, RoleARN: os.Getenv("AWS_ROLE_ARN"), GetWebIDTokenExpiry: token,
		STSEndpoint: stsEndpoint(o.Region),
	}
	return s, nil
}

// RetrieveWithCredContext implements [credentials.Provider].
func (s *Source) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := s.Provider.RetrieveWithCredContext(cc)
	s.hide(value.SecretAccessKey, value.SessionToken)
	_, isProfile := s.Provider.(*credentials.FileAWSCredentials)
	var down *net.OpError
	var slow net.Error
	switch {
	case errors.As(err, new(NoneError)): // of a role's base
		return value, err
	case errors.Is(err, errIssuerBusy), errors.As(err, &down), errors.As(err, &slow) && slow.Timeout():
		return value, fmt.Errorf("get credentials from %s: %w", s.Name, err)
	case err != nil && !isProfile:
		return value, fmt.Errorf("%w from %s: %s%s", s.none, s.Name, s.Redact(err.Error()), s.fix)
	case err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "":
		return value, fmt.Errorf("%w from %s", s.none, s.Name)
	}
	return value, nil
}

// hide remembers the latest secrets; earlier ones have expired.
func (s *Source) hide(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if text != "" && !slices.Contains(s.hidden, text) {
			s.hidden = append(s.hidden[max(len(s.hidden)-8, 0):], text)
		}
	}
}

// Redact removes the secrets that a server may have echoed.
func (s *Source) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.hidden {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}
