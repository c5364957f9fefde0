package main

import "github.com/edge/edge/snapshot"

// s3Flags are shared by the commands that take --snapshots.
type s3Flags struct {
	S3Endpoint            string `group:"S3" name:"s3-endpoint" env:"EDGE_S3_ENDPOINT" placeholder:"URL" help:"An S3 server other than AWS. Credentials come from the AWS variables or profile files."`
	S3Region              string `group:"S3" name:"s3-region" env:"EDGE_S3_REGION" placeholder:"NAME" help:"Default: AWS_REGION, or what the server says of the bucket."`
	S3PathStyle           bool   `group:"S3" name:"s3-path-style" env:"EDGE_S3_PATH_STYLE" help:"Put the bucket in the URL's path, as is the default outside the big clouds."`
	S3CA                  string `group:"S3" name:"s3-ca" env:"EDGE_S3_CA" placeholder:"PATH" help:"PEM certificates to trust besides the system's. Default: AWS_CA_BUNDLE."`
	S3Encryption          string `group:"S3" name:"s3-encryption" env:"EDGE_S3_ENCRYPTION" placeholder:"KIND" help:"Server-side encryption: AES256 or aws:kms. Default: the bucket's own."`
	S3KMSKey              string `group:"S3" name:"s3-kms-key" env:"EDGE_S3_KMS_KEY" placeholder:"ID" help:"The key for aws:kms."`
	S3InstanceCredentials bool   `group:"S3" name:"s3-instance-credentials" env:"EDGE_S3_INSTANCE_CREDENTIALS" help:"Without other credentials, ask the cloud's metadata service for the machine's or container's role."`
	S3RoleARN             string `group:"S3" name:"s3-role-arn" env:"EDGE_S3_ROLE_ARN" placeholder:"ARN" help:"Assume this role, with the credentials that are found."`
	S3ExternalID          string `group:"S3" name:"s3-external-id" env:"EDGE_S3_EXTERNAL_ID" placeholder:"ID" help:"The external id that the role asks for."`
}

func (f s3Flags) s3Options() snapshot.Options {
	return snapshot.Options{
		Endpoint: f.S3Endpoint, Region: f.S3Region, PathStyle: f.S3PathStyle, CAFile: f.S3CA,
		Encryption: f.S3Encryption, KMSKey: f.S3KMSKey, InstanceCredentials: f.S3InstanceCredentials,
		RoleARN: f.S3RoleARN, ExternalID: f.S3ExternalID,
	}
}
