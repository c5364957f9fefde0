package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/kafka/awsauth"
)

var metadataDials atomic.Int32

// TestMain keeps every test from a real metadata service, whatever the code under test asks for.
func TestMain(m *testing.M) {
	dial := awsauth.DialMetadata
	awsauth.DialMetadata = func(ctx context.Context, network, address string) (net.Conn, error) {
		if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
			panic("a test asked for credentials at " + address)
		}
		metadataDials.Add(1)
		return dial(ctx, network, address)
	}
	m.Run()
}

// issuer plays EC2's metadata service, a container's agent and STS, in front of an S3 that wants their session token.
type issuer struct {
	url           string
	asked, status atomic.Int32 // a status other than 0 is the answer to everything
	expired       atomic.Bool  // what it issues is at once due for renewal
}

func startIssuer(t *testing.T) (*issuer, Options) {
	const roles = "/latest/meta-data/iam/security-credentials/"
	i := &issuer{}
	server, o := faulty(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/edge") {
			if r.Header.Get("X-Amz-Security-Token") == secret {
				s3.ServeHTTP(w, r)
			} else {
				refuse(w, 403, "InvalidToken", "unknown")
			}
			return
		}
		i.asked.Add(1)
		session := r.Header.Get("X-Aws-Ec2-Metadata-Token") == "session"
		switch {
		case i.status.Load() != 0:
			refuse(w, int(i.status.Load()), "No", "not now")
		case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
			fmt.Fprint(w, "session")
		case session && r.URL.Path == roles:
			fmt.Fprint(w, "role")
		case session && r.URL.Path == roles+"role", r.URL.Path == "/container" && r.Header.Get("Authorization") == "pod":
			expiry := map[bool]string{false: "2100", true: "2000"}[i.expired.Load()]
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"edge-dev","SecretAccessKey":"key-of-the-role","Token":%q,"Expiration":"%s-01-01T00:00:00Z"}`, secret, expiry)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	i.url = server.URL
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL)
	return i, Options{Endpoint: o.Endpoint, Region: o.Region, InstanceCredentials: true}
}

func tokenFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "token")
	ok(os.WriteFile(path, []byte("pod"), 0o600))
	return path
}

func TestTheInstanceIsAskedOnlyIfAllowedAndLast(t *testing.T) {
	i, o := startIssuer(t)
	o.InstanceCredentials = false
	if _, err := Open(t.Context(), "s3://edge", o); !strings.Contains(fmt.Sprint(err), "--s3-instance-credentials") {
		t.Errorf("without leave: %v", err)
	}
	o.InstanceCredentials = true
	t.Setenv("AWS_PROFILE", "absent")
	if _, err := Open(t.Context(), "s3://edge", o); !strings.Contains(fmt.Sprint(err), `profile "absent"`) {
		t.Errorf("with a wrong profile: %v", err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "edge-dev")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "key-of-a-user")
	t.Setenv("AWS_SESSION_TOKEN", secret)
	must(Open(t.Context(), "s3://edge", o))
	if n := i.asked.Load(); n != 0 {
		t.Errorf("the instance was asked %d times", n)
	}
}

func TestRolesAreKeptUntilTheyExpire(t *testing.T) {
	for name, setUp := range map[string]func(t *testing.T, url string){
		"machine": func(t *testing.T, url string) { t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url+"/") },
		"task": func(t *testing.T, url string) {
			t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", url+"/container")
			t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")
		},
		"pod": func(t *testing.T, url string) {
			t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", url+"/container")
			t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", tokenFile(t))
		},
	} {
		t.Run(name, func(t *testing.T) {
			i, o := startIssuer(t)
			setUp(t, i.url)
			metadataDials.Store(0)
			i.expired.Store(true)
			r := newRig(t, "s3://edge", o)
			once := i.asked.Load()
			i.expired.Store(false)
			r.restores(r.save(r.Writer(1), 1, ""), "")
			if asked := i.asked.Load(); once == 0 || asked != 2*once || asked != metadataDials.Load() {
				t.Errorf("%d requests at first and %d in all, over %d confined connections; want one renewal", once, asked, metadataDials.Load())
			}
		})
	}
}

func TestAnIssuersOutageIsNoRefusal(t *testing.T) {
	for _, webIdentity := range []bool{false, true} {
		i, o := startIssuer(t)
		mend := "hop limit"
		if webIdentity {
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", tokenFile(t))
			mend = "AWS_ROLE_ARN"
		}
		s := must(newS3("edge", o))
		s.pause = time.Microsecond
		for status, outage := range map[int32]bool{503: true, 429: true, 403: false} {
			i.status.Store(status)
			if err := s.probe(t.Context()); errors.Is(err, ErrUnreachable) != outage || !outage && !strings.Contains(fmt.Sprint(err), mend) {
				t.Errorf("status %d: %v", status, err)
			}
		}
	}
}

func TestARoleIsAssumedWithCurrentCredentials(t *testing.T) {
	const arn = "arn:aws:iam::123456789012:role/snapshots"
	i, o := startIssuer(t)
	var assumed atomic.Int32
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") != "AssumeRole" || r.FormValue("RoleArn") != arn || r.FormValue("RoleSessionName") == "" || r.FormValue("ExternalId") != "ours" ||
			r.Header.Get("X-Amz-Security-Token") != secret || !strings.Contains(r.Header.Get("Authorization"), "/"+o.Region+"/sts/") {
			refuse(w, 403, "AccessDenied", "not with "+secret)
			return
		}
		expiry := map[bool]string{false: "2100", true: "2000"}[assumed.Add(1) == 1]
		fmt.Fprintf(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials><AccessKeyId>edge-dev</AccessKeyId>
			<SecretAccessKey>key-of-the-assumed-role</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, secret, expiry)
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", i.url+"/container")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")
	i.expired.Store(true)

	o.RoleARN, o.ExternalID = arn, "ours"
	r := newRig(t, "s3://edge", o)
	r.restores(r.save(r.Writer(1), 1, ""), "")
	if assumed.Load() != 2 || i.asked.Load() != 2 {
		t.Errorf("the role was assumed %d times, with %d credentials of the task; want one renewal of each", assumed.Load(), i.asked.Load())
	}
	o.ExternalID = "theirs"
	if _, err := Open(t.Context(), "s3://edge", o); errors.Is(err, ErrUnreachable) || !strings.Contains(fmt.Sprint(err), "external id") || strings.Contains(fmt.Sprint(err), secret) {
		t.Errorf("with a wrong external id: %v", err)
	}
}
