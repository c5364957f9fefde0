package awsauth

import (
	"net/http"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Go never uses a proxy for loopback, so a mock can't show this.
func TestTheInstanceIsNeverAskedThroughAProxy(t *testing.T) {
	client := instanceRole(time.Second).Provider.(*credentials.IAM).Client
	if client.Transport.(issuerTransport).RoundTripper.(*http.Transport).Proxy != nil {
		t.Error("the transport has a proxy")
	}
}
