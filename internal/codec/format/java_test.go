package format

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/edge/edge/internal/codec/format/avro"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
)

const javaDir = "../../../testenv/java/formats"

func TestAgainstJava(t *testing.T) {
	if os.Getenv("EDGE_TEST_JAVA") != "1" {
		t.Skip("set EDGE_TEST_JAVA=1, with Java 17 and Maven installed")
	}
	jars := t.TempDir()
	run(t, "", "mvn", "-B", "-q", "-f", javaDir, "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies", "-DoutputDirectory="+jars)
	t.Run("bytes", func(t *testing.T) { testBytesAgainstJava(t, jars) })
	t.Run("Apicurio", func(t *testing.T) {
		url := startApicurio(t, jars)
		testRegistry(t, func() *Env { return &Env{Registry: must(registry.NewOneShot(registry.Config{URL: url}))} })
	})
}

func run(t *testing.T, input string, command ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.2000s\n%s", command[0], err, out, &stderr)
	}
	return string(out)
}

// Java writes random records, which edge must read as Java does. Then edge
// writes those values, and Java must read the same again.
func testBytesAgainstJava(t *testing.T, jars string) {
	descriptors := filepath.Join(t.TempDir(), "descriptors")
	if err := os.WriteFile(descriptors, must(proto.Marshal(descriptorSet(t))), 0o600); err != nil {
		t.Fatal(err)
	}
	oracle := func(mode, input string) (lines [][]string) {
		for line := range strings.Lines(run(t, input, "java", "-Dfile.encoding=UTF-8", "-cp", jars+"/*", javaDir+"/Oracle.java", mode, "testdata", descriptors)) {
			lines = append(lines, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		}
		return lines
	}
	resolved := avro.Resolve(everythingAvro.File.schema.avro, fileSpec("avro", "evolved.avsc", "").File.schema.avro)
	specs := map[string]Spec{
		"avro": everythingAvro, "protobuf": everythingProto, "connect-base64": {}, "connect-numeric": {},
		"avro-evolved": {Name: "avro", SurelyBare: true, File: &File{schema: &schema{avro: resolved}}},
		"int":          {Name: "int"}, "long": {Name: "long"}, "double": {Name: "double"}, "text": {Name: "text"},
	}
	decoders, encoders := map[string]*Decoder{}, map[string]*Encoder{}
	for kind, spec := range specs {
		decoders[kind] = must(NewDecoder(spec, nil, nil))
		if kind != "avro-evolved" {
			encoders[kind] = must(NewEncoder(spec, nil, "out"))
		}
	}

	var written strings.Builder
	var wanted []value.Value
	for _, line := range oracle("write", "") {
		kind, want := line[0], must(value.Parse(line[2]))
		delete(specs, kind)
		got, err := decoders[kind].Decode(must(base64.StdEncoding.DecodeString(line[1])), nil)
		if err != nil || !value.Equal(got, want) {
			t.Fatalf("%s %s:\nedge reads %s, %v\nJava reads %s", kind, line[1], got.AppendKey(nil), err, want.AppendKey(nil))
		}
		if encoders[kind] == nil {
			continue
		}
		data, err := encoders[kind].Append(nil, want)
		if err != nil {
			t.Fatalf("%s %v: %v", kind, want, err)
		}
		fmt.Fprintf(&written, "%s\t%s\n", kind, base64.StdEncoding.EncodeToString(data))
		wanted = append(wanted, want)
	}
	back := oracle("read", written.String())
	if len(specs) > 0 || len(back) != len(wanted) {
		t.Fatalf("Java wrote none of %v, and read %d records of %d", specs, len(back), len(wanted))
	}
	for i, line := range back {
		if got := must(value.Parse(line[2])); !value.Equal(got, wanted[i]) {
			t.Fatalf("%s %s:\nedge wrote %s\nJava reads %s", line[0], line[1], wanted[i].AppendKey(nil), got.AppendKey(nil))
		}
	}
}

// descriptorSet returns everything.proto, after all that it imports.
func descriptorSet(t testing.TB) *descriptorpb.FileDescriptorSet {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{"testdata", "protobuf/builtin"}})}
	set, seen := new(descriptorpb.FileDescriptorSet), map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(f protoreflect.FileDescriptor) {
		if !seen[f.Path()] {
			seen[f.Path()] = true
			for i := range f.Imports().Len() {
				add(f.Imports().Get(i))
			}
			set.File = append(set.File, protodesc.ToFileDescriptorProto(f))
		}
	}
	add(must(compiler.Compile(t.Context(), "shop/everything.proto"))[0])
	return set
}

// startApicurio returns the URL of a real registry's Confluent API.
func startApicurio(t *testing.T, jars string) string {
	dir := t.TempDir()
	run(t, "", "tar", "-xzf", must(filepath.Glob(jars + "/apicurio-*.tar.gz"))[0], "-C", dir)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	free.Close()
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	server := exec.CommandContext(t.Context(), "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1",
		fmt.Sprint("-Dquarkus.http.port=", address.Port), "-jar", must(filepath.Glob(dir + "/*-runner.jar"))[0])
	server.Dir, server.Stdout, server.Stderr = dir, log, log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	url := "http://" + address.String() + "/apis/ccompat/v6"
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if response, err := http.Get(url + "/subjects"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatalf("Apicurio did not start:\n%s", must(os.ReadFile(log.Name())))
	return ""
}
