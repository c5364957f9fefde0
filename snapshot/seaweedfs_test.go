package snapshot

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/edge/edge/internal/test/realkafka"
)

// TestContractOnSeaweedFS keeps the package from leaning on MinIO's reading of S3.
func TestContractOnSeaweedFS(t *testing.T) {
	o := startSeaweedFS(t)
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(newRig(t, "s3://edge/"+filepath.Base(filepath.Dir(t.TempDir())), o)) })
	}
	if _, err := Open(t.Context(), "s3://absent", o); err == nil || errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "absent") {
		t.Errorf("a missing bucket: %v", err)
	}
	o.SecretKey = "another-secret"
	if _, err := Open(t.Context(), "s3://edge", o); err == nil || errors.Is(err, ErrUnreachable) || strings.Contains(err.Error(), o.SecretKey) {
		t.Errorf("a wrong secret: %v", err)
	}
}

// startSeaweedFS returns how to reach a new server that has the bucket "edge".
func startSeaweedFS(t *testing.T) Options {
	weed := os.Getenv("EDGE_TEST_WEED")
	if weed == "" {
		t.Skip("needs SeaweedFS: run it under testenv/with-real-services")
	}
	dir := t.TempDir()
	identities := filepath.Join(dir, "s3.json")
	ok(os.WriteFile(identities, []byte(`{"identities":[{"name":"edge","actions":["Admin"],"credentials":[{"accessKey":"edge-test","secretKey":"edge-test-secret"}]}]}`), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=32",
		"-volume.minFreeSpace=0", "-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		"-s3.localSocket=" + filepath.Join(dir, "s3.sock"), "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
	}
	var address string
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc s3.port") {
		address = realkafka.FreeAddr(t)
		args = append(args, "-"+flag+"="+strings.TrimPrefix(address, "127.0.0.1:"))
	}
	server := exec.Command(weed, args...)
	server.Dir = dir
	o := Options{Endpoint: "http://" + address, Region: "us-east-1", AccessKey: "edge-test", SecretKey: "edge-test-secret"}
	client := must(minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(o.AccessKey, o.SecretKey, ""), Region: o.Region, MaxRetries: 1}))
	startServer(t, server, func() error {
		_ = client.MakeBucket(t.Context(), "edge", minio.MakeBucketOptions{}) // The put tells whether it is there.
		_, err := client.PutObject(t.Context(), "edge", "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err
	})
	return o
}
