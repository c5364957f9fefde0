package snapshot

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/edge/edge/internal/test/realkafka"
	"github.com/edge/edge/internal/test/testcert"
)

func TestSecuredMinIO(t *testing.T) {
	good := startSecuredMinIO(t)
	for kind, key := range map[string]string{"AES256": "", "aws:kms": "edge-key"} {
		t.Run(kind, func(t *testing.T) {
			o := good
			o.Encryption, o.KMSKey = kind, key
			r := newRig(t, "s3://edge/"+strings.TrimPrefix(kind, "aws:"), o)
			r.save(r.Writer(1), 1, "a")
			copied := r.save(r.Writer(2), 2, "ab")
			r.uploaded(copied, 1)
			r.holds(2, 1)
			s := r.repo.bucket.(*s3)
			for _, name := range r.keys("") {
				header := must(s.core.StatObject(r.ctx, s.bucket, s.prefix+r.prefix+name, minio.StatObjectOptions{})).Metadata
				if header.Get("X-Amz-Server-Side-Encryption") != kind || !strings.HasSuffix(header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"), key) {
					t.Errorf("%s is stored with %v", name, header)
				}
			}
			// Reading takes neither the encryption nor the region.
			o.Encryption, o.KMSKey, o.Region = "", "", ""
			newRig(t, "s3://edge/"+s.prefix, o).restores(copied, "ab")
		})
	}
	for want, mistake := range map[string]func(*Options){
		"--s3-ca":                      func(o *Options) { o.CAFile = "" },
		"start the endpoint with http": func(o *Options) { o.Endpoint = strings.Replace(o.Endpoint, "https", "http", 1) },
		"set --s3-region to eu-west-1": func(o *Options) { o.Region = "us-east-2" },
		"check the credentials":        func(o *Options) { o.SecretKey += "!" },
		"--s3-kms-key":                 func(o *Options) { o.KMSKey = "another-key" },
	} {
		o := good
		mistake(&o)
		repo, err := Open(t.Context(), "s3://edge/mistakes", o)
		if err == nil {
			_, err = repo.Partition("wiki", 0).Writer(1).Save(t.Context(), bytes.NewReader(content("")), Manifest{})
		}
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, secret) || errors.Is(err, ErrUnreachable) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// startSecuredMinIO returns how to reach a new server that has a private CA, a region, a KMS key and the bucket "edge".
func startSecuredMinIO(t *testing.T) Options {
	binary := os.Getenv("EDGE_TEST_MINIO")
	if binary == "" {
		t.Skip("needs MinIO: run it under testenv/with-real-services")
	}
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	ca, certs, address := testcert.Authority(t), t.TempDir(), realkafka.FreeAddr(t)
	own := ca.Issue("minio")
	ok(os.Rename(own.CertFile, filepath.Join(certs, "public.crt")))
	ok(os.Rename(own.KeyFile, filepath.Join(certs, "private.key")))
	o := Options{Endpoint: "https://" + address, Region: "eu-west-1", CAFile: ca.CertFile, AccessKey: "edge-test", SecretKey: secret}

	server := exec.Command(binary, "server", "--quiet", "--address", address, "--certs-dir", certs, t.TempDir())
	server.Env = append(os.Environ(), "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_ROOT_USER="+o.AccessKey, "MINIO_ROOT_PASSWORD="+o.SecretKey,
		"MINIO_SITE_REGION="+o.Region, "MINIO_KMS_SECRET_KEY=edge-key:"+base64.StdEncoding.EncodeToString(content("k")[:32]))
	client := must(newS3("edge", o)).core
	startServer(t, server, func() error {
		err := client.MakeBucket(t.Context(), "edge", minio.MakeBucketOptions{Region: o.Region})
		if minio.ToErrorResponse(err).StatusCode == http.StatusConflict {
			return nil
		}
		return err
	})
	return o
}

// startServer runs a server until the test ends, and returns once ready does so without an error.
func startServer(t *testing.T, server *exec.Cmd, ready func() error) {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	realkafka.DieWithTest(server)
	ok(server.Start())
	t.Cleanup(func() {
		ok(server.Process.Kill())
		_ = server.Wait() // It reports the kill.
	})
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err := ready(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s did not start: %v\n%s", server.Path, err, must(os.ReadFile(log.Name())))
		}
	}
}
