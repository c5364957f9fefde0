package kafkaconfig

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/edge/edge/internal/kafka/awsauth"
)

const iamName = "AWS_MSK_IAM"

// iamMechanism signs each connection to Amazon MSK with credentials that all of them share.
func iamMechanism(s *settings) (sasl.Mechanism, error) {
	instance := strings.ToLower(s.get("sasl.aws.instance.credentials"))
	if instance != "" && instance != "true" && instance != "false" {
		return nil, errors.New("sasl.aws.instance.credentials must be true or false")
	}
	source, err := awsauth.Find(awsauth.Options{
		Service: "AWS", Profile: s.get("sasl.aws.profile"), Instance: instance == "true", InstanceFlag: "-X sasl.aws.instance.credentials=true",
		RoleARN: s.get("sasl.aws.role.arn"), RoleFlag: "sasl.aws.role.arn",
		ExternalID: s.get("sasl.aws.role.external.id"), SessionName: s.get("sasl.aws.role.session.name"),
		Region: s.get("sasl.aws.sts.region"), Transport: http.DefaultTransport, Timeout: tokenTimeout,
	})
	if err != nil {
		return nil, err
	}
	cache := credentials.New(source)
	return aws.ManagedStreamingIAM(func(context.Context) (aws.Auth, error) {
		v, err := cache.GetWithContext(nil)
		if err != nil {
			return aws.Auth{}, &tokenError{"can't sign in to Amazon MSK", err}
		}
		return aws.Auth{AccessKey: v.AccessKeyID, SecretKey: v.SecretAccessKey, SessionToken: v.SessionToken, UserAgent: "edge"}, nil
	}), nil
}
