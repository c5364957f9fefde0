package safeguard

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

func TestAFirstRunWaitsForANewClustersCoordinator(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(err)
	defer kafka.Close()
	refusals := 3
	kafka.ControlKey(kmsg.FindCoordinator.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if refusals == 0 {
			return nil, nil, false
		}
		refusals--
		kafka.KeepControl()
		response := r.ResponseKind().(*kmsg.FindCoordinatorResponse)
		for _, key := range r.(*kmsg.FindCoordinatorRequest).CoordinatorKeys {
			response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{Key: key, ErrorCode: kerr.CoordinatorNotAvailable.Code})
		}
		return response, nil, true
	})
	client, err := broker.Dial([]kgo.Opt{kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.RequestRetries(0)})
	check(err)
	defer client.Close()
	p, err := plan.Parse("p.yaml", []byte("name: p\ntables: {t: {topic: in}}"), nil)
	check(err)
	bucket, err := snapshot.Open(t.Context(), t.TempDir(), snapshot.Options{})
	check(err)
	check(CheckNotLost(t.Context(), client, p, bucket))
	if refusals > 0 {
		t.Error("the group was not asked")
	}
}
