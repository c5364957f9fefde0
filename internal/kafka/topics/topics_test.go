package topics

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestWarnsOfTopicsWithoutIDs(t *testing.T) {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	for versions, warns := range map[*kversion.Versions]bool{kversion.V2_7_0(): true, kversion.Stable(): false} {
		client, err := kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.MaxVersions(versions))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		var log bytes.Buffer
		maker, err := NewMaker(t.Context(), kadm.NewClient(client), 0)
		if err != nil {
			t.Fatal(err)
		}
		maker.Log = slog.New(slog.NewTextHandler(&log, nil))
		if err := maker.CheckIDs(t.Context(), "orders"); err != nil || strings.Contains(log.String(), "recreated") != warns {
			t.Errorf("got %v and the log %q; want a warning: %v", err, &log, warns)
		}
	}
}
