package snapshot

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// newS3 sets up BUCKET/PREFIX. Its errors don't repeat a URL, which may hold a password.
func newS3(location string, o Options) (*s3, error) {
	s := &s3{timeout: cmp.Or(o.Timeout, 30*time.Second), pause: firstPause}
	s.bucket, s.prefix, _ = strings.Cut(location, "/")
	if err := s3utils.CheckValidBucketName(s.bucket); err != nil || strings.Contains(s.bucket, ":") {
		return nil, errors.New("the location must be s3://BUCKET/PREFIX with a valid bucket name, and no credentials or port")
	}
	s.prefix = path.Clean("/" + s.prefix)[1:]
	if s.prefix != "" {
		s.prefix += "/"
	}
	endpoint, err := parseEndpoint(cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	if s.encryption, err = encryption(o); err != nil {
		return nil, err
	}
	transport, err := newTransport(cmp.Or(o.CAFile, os.Getenv("AWS_CA_BUNDLE")))
	if err != nil {
		return nil, err
	}
	region := cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if s.secrets, err = findCredentials(o, region, &http.Client{Transport: issuerTransport{transport}, Timeout: s.timeout}); err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: credentials.New(s.secrets), Secure: endpoint.Scheme == "https", Transport: transport, Region: region,
		MaxRetries: 1, // retry does that, with deadlines
	}
	if o.PathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	if s.core.Client, err = minio.New(endpoint.Host, options); err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return s, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, errors.New("the S3 endpoint must be http://HOST:PORT or https://HOST:PORT, with no credentials, bucket or path")
	}
	return u, nil
}

func encryption(o Options) (encrypt.ServerSide, error) {
	switch {
	case o.Encryption == "aws:kms" || o.Encryption == "" && o.KMSKey != "":
		return encrypt.NewSSEKMS(o.KMSKey, nil)
	case o.Encryption == "AES256" && o.KMSKey == "":
		return encrypt.NewSSE(), nil
	case o.Encryption == "":
		return nil, nil
	}
	return nil, fmt.Errorf("server-side encryption is AES256, or aws:kms with an optional key; got %q", o.Encryption)
}

func newTransport(caFile string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil || caFile == "" {
		return transport, err
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA for S3: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA for S3, %s, holds no PEM certificate", caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}
