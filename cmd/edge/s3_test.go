package main

import (
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

// No command is run, since with instance credentials it could ask a real metadata service.
func TestEveryCommandWithABucketTakesTheS3Flags(t *testing.T) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "EDGE_S3_") {
			t.Setenv(name, "") // so that it is put back
			os.Unsetenv(name)
		}
	}
	type options interface{ s3Options() snapshot.Options }
	parse := func(t *testing.T, line string) snapshot.Options {
		call, err := kong.Must(&cli{}, kong.DefaultEnvars("EDGE"), kong.Vars{"version": ""}).Parse(strings.Fields(line))
		if err != nil {
			t.Fatal(err)
		}
		return call.Selected().Target.Interface().(options).s3Options()
	}
	for flag, want := range map[string]snapshot.Options{
		"endpoint=http://localhost": {Endpoint: "http://localhost"},
		"region=eu-west-1":          {Region: "eu-west-1"},
		"path-style=true":           {PathStyle: true},
		"ca=ca.pem":                 {CAFile: "ca.pem"},
		"encryption=AES256":         {Encryption: "AES256"},
		"kms-key=alias/edge":        {KMSKey: "alias/edge"},
		"instance-credentials=true": {InstanceCredentials: true},
	} {
		for _, command := range []string{"run f", "serve f", "reset f", "snapshot list", "snapshot verify", "snapshot get --out d"} {
			t.Run(command+" "+flag, func(t *testing.T) {
				command += " --snapshots s3://edge"
				if got := parse(t, command+" --s3-"+flag); got != want {
					t.Errorf("as a flag: %+v", got)
				}
				name, value, _ := strings.Cut(flag, "=")
				t.Setenv("EDGE_S3_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")), value)
				if got := parse(t, command); got != want {
					t.Errorf("as a variable: %+v", got)
				}
			})
		}
	}
}

func TestEveryCommandWithABucketUsesTheS3Flags(t *testing.T) {
	env := testenv.Services(t)
	useServices(t, env)
	file := countingPipeline(t, env.Name("s3"), "count()")
	for _, command := range []string{"run " + file, "serve " + file, "reset --yes --delete-snapshots " + file, "snapshot list", "snapshot verify", "snapshot get --out " + t.TempDir()} {
		if code, _, stderr := callEdge(t, command+" --snapshots s3://edge --s3-ca absent.pem"); code == 0 || !strings.Contains(stderr, "the CA for S3: open absent.pem") {
			t.Errorf("edge %s: exit %d: %s", command, code, stderr)
		}
	}
}
