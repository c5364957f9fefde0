// Package s3client sets up the way to a prefix of an S3 bucket.
package s3client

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

	"github.com/edge/edge/internal/kafka/awsauth"
)

// Options are those of package snapshot, which explains them.
type Options struct {
	Endpoint, Region, CAFile string
	PathStyle                bool
	Encryption, KMSKey       string
	AccessKey, SecretKey     string
	InstanceCredentials      bool
	RoleARN, ExternalID      string
	Timeout                  time.Duration
}

// Client tries each request once, and leaves deadlines to its caller.
type Client struct {
	*minio.Client
	// Prefix is empty, or ends in a slash.
	Bucket, Prefix string
	Encryption     encrypt.ServerSide
	Credentials    *awsauth.Source
}

// New sets up BUCKET/PREFIX. Its errors don't repeat a URL, which may hold a password.
func New(location string, o Options) (*Client, error) {
	c := &Client{}
	c.Bucket, c.Prefix, _ = strings.Cut(location, "/")
	if err := s3utils.CheckValidBucketName(c.Bucket); err != nil || strings.Contains(c.Bucket, ":") {
		return nil, errors.New("the location must be s3://BUCKET/PREFIX with a valid bucket name, and no credentials or port")
	}
	c.Prefix = path.Clean("/" + c.Prefix)[1:]
	if c.Prefix != "" {
		c.Prefix += "/"
	}
	endpoint, err := parseEndpoint(cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	if c.Encryption, err = encryption(o); err != nil {
		return nil, err
	}
	transport, err := newTransport(cmp.Or(o.CAFile, os.Getenv("AWS_CA_BUNDLE")))
	if err != nil {
		return nil, err
	}
	c.Credentials, err = awsauth.Find(awsauth.Options{
		Service: "S3", AccessKey: o.AccessKey, SecretKey: o.SecretKey, Instance: o.InstanceCredentials, InstanceFlag: "--s3-instance-credentials",
		RoleARN: o.RoleARN, ExternalID: o.ExternalID, RoleFlag: "--s3-role-arn", Region: o.Region, Transport: transport, Timeout: o.Timeout,
	})
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: credentials.New(c.Credentials), Secure: endpoint.Scheme == "https", Transport: transport, Region: awsauth.Region(o.Region), MaxRetries: 1,
	}
	if o.PathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	if c.Client, err = minio.New(endpoint.Host, options); err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return c, nil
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
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = 32 // as many as a restore has requests under way
	if caFile == "" {
		return transport, nil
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
