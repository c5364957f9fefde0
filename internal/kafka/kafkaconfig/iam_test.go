package kafkaconfig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// startMSK returns a broker that admits one access key, with its session token.
func startMSK(t *testing.T, key string) []string {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1)))
	t.Cleanup(broker.Close)
	broker.ControlKey(int16(kmsg.SASLHandshake), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := r.ResponseKind().(*kmsg.SASLHandshakeResponse)
		response.SupportedMechanisms = []string{"AWS_MSK_IAM"}
		if r.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	broker.ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response, signed := r.ResponseKind().(*kmsg.SASLAuthenticateResponse), map[string]string{}
		response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		if json.Unmarshal(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, &signed) != nil || signed["x-amz-security-token"] != "token-of-"+key ||
			!strings.HasPrefix(signed["x-amz-credential"], key+"/") || !strings.HasSuffix(signed["x-amz-credential"], "/eu-west-1/kafka-cluster/aws4_request") {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	return broker.ListenAddrs()
}

func TestMSKWithEachSourceOfCredentials(t *testing.T) {
	var asked atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		switch action := r.FormValue("Action"); {
		case r.URL.Path == "/task":
			fmt.Fprint(w, `{"AccessKeyId":"task","SecretAccessKey":"s","Token":"token-of-task","Expiration":"2100-01-01T00:00:00Z"}`)
		case r.FormValue("RoleArn") == "arn:kafka" && strings.Contains(r.Header.Get("Authorization"), "=user/"):
			fmt.Fprintf(w, `<%sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>token-of-role</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer issuer.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ENDPOINT_URL_STS", issuer.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", issuer.URL)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer.URL+"/task")

	const module = "software.amazon.msk.auth.iam.IAMLoginModule required"
	for _, test := range []struct {
		name, admitted, options, instance string
		hasKeys                           bool
		asked                             int32
		mistake                           string
	}{
		{"keys", "user", "", "true", true, 0, ""},
		{"a role", "role", ` awsRoleArn="arn:kafka" awsRoleSessionName="edge"`, "", true, 1, ""},
		{"the task's role", "task", "", "true", false, 1, ""},
		{"the task's role, not allowed", "task", "", "", false, 0, "sasl.aws.instance.credentials=true"},
		{"other keys", "role", "", "", true, 0, "kafka-cluster:Connect"},
		{"another role", "role", ` awsRoleArn="arn:other"`, "", true, -1, "check that it trusts"},
		{"a missing profile", "user", ` awsProfileName="absent"`, "", true, 0, `profile "absent"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			asked.Store(0)
			if test.hasKeys {
				t.Setenv("AWS_ACCESS_KEY_ID", "user")
				t.Setenv("AWS_SECRET_ACCESS_KEY", "secret-of-user")
				t.Setenv("AWS_SESSION_TOKEN", "token-of-user")
			}
			c, err := Load(Source{Brokers: startMSK(t, test.admitted), Properties: map[string]string{
				"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "AWS_MSK_IAM", "sasl.jaas.config": module + test.options + ";",
				"sasl.client.callback.handler.class": "software.amazon.msk.auth.iam.IAMClientCallbackHandler", "sasl.aws.instance.credentials": test.instance,
			}}, nil)
			for i := 0; i < 2 && err == nil; i++ {
				err = c.Check(t.Context())
			}
			if (err == nil) != (test.mistake == "") || !strings.Contains(fmt.Sprint(err), test.mistake) || strings.Contains(fmt.Sprint(err), "-of-user") {
				t.Errorf("got %v, want %q", err, test.mistake)
			}
			if test.asked >= 0 && asked.Load() != test.asked {
				t.Errorf("the issuer was asked %d times, want %d", asked.Load(), test.asked)
			}
		})
	}
}
