//go:build linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

// weather is how the bucket treats a member.
type weather int32

const (
	fair    weather = iota
	down            // connections break
	slow            // each request takes a second
	cutting         // downloads break off after cutAfter bytes
)

// cutAfter is small because the suite's chunks are.
const cutAfter = 4 << 10

// gateway is one member's way to MinIO.
type gateway struct {
	url     string
	weather atomic.Int32
	harmed  atomic.Int64 // requests
}

func newGateway(t testing.TB, endpoint string) *gateway {
	target, err := url.Parse(endpoint)
	if err != nil {
		t.Fatal(err)
	}
	g := &gateway{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog, proxy.FlushInterval = log.New(io.Discard, "", 0), -1
	proxy.ModifyResponse = func(r *http.Response) error {
		if weather(g.weather.Load()) == cutting && r.Request.Method == http.MethodGet && r.Request.URL.RawQuery == "" && r.ContentLength > cutAfter {
			g.harmed.Add(1)
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(r.Body, cutAfter), iotest.ErrReader(io.ErrUnexpectedEOF)), r.Body}
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch weather(g.weather.Load()) {
		case down:
			g.harmed.Add(1)
			panic(http.ErrAbortHandler)
		case slow:
			g.harmed.Add(1)
			time.Sleep(time.Second)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

// set changes the weather, and returns whether a request has met it since.
func (g *gateway) set(w weather) (met func() bool) {
	before := g.harmed.Load()
	g.weather.Store(int32(w))
	return func() bool { return g.harmed.Load() > before }
}

// flipByte damages the first chunk of partition p's newest snapshot, whichever terms have stored it.
func (c *cluster) flipByte(ctx context.Context, p int32) error {
	repository, err := snapshot.Open(ctx, c.snapshots(), snapshot.Options{Endpoint: c.S3Endpoint, AccessKey: c.AccessKey, SecretKey: c.SecretKey})
	if err != nil {
		return err
	}
	all, err := repository.Partition(c.plan.Name, p).List(ctx)
	if err != nil || len(all) == 0 {
		return errors.Join(errors.New("no snapshot to damage"), err)
	}
	s3, err := minio.New(strings.TrimPrefix(c.S3Endpoint, "http://"), &minio.Options{Creds: credentials.NewStaticV4(c.AccessKey, c.SecretKey, "")})
	if err != nil {
		return err
	}
	missing := errors.New("the newest snapshot lacks its first chunk")
	for listed := range s3.ListObjectsIter(ctx, testenv.Bucket, minio.ListObjectsOptions{Prefix: fmt.Sprintf("%s/%[1]s/%d/", c.plan.Name, p), Recursive: true}) {
		if !strings.HasSuffix(listed.Key, "/"+all[0].Chunks[0]) {
			continue
		}
		object, err := s3.GetObject(ctx, testenv.Bucket, listed.Key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer object.Close()
		data, err := io.ReadAll(object)
		if err != nil {
			return err
		}
		data[len(data)/2] ^= 0x10
		if _, err := s3.PutObject(ctx, testenv.Bucket, listed.Key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}); err != nil {
			return err
		}
		missing = nil
	}
	return missing
}
