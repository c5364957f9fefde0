package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/edge/edge/internal/plan"
)

// Builder describes a pipeline in Go, as a file does in YAML. Mistakes are kept
// until [Builder.Build], so calls can be chained. It is for one goroutine.
type Builder struct {
	spec  plan.Spec // with the nodes of a pipeline that it extends
	nodes []*Node
	// sites holds the call behind each part, by the path that the plan's errors give it.
	sites map[string]string
	errs  plan.Errors
}

// New starts an empty pipeline. Its name is also that of its Kafka group, and
// begins those of its internal topics.
func New(name string) *Builder {
	return &Builder{spec: plan.Spec{Name: name}, sites: map[string]string{"": callSite(1)}}
}

// Extend starts a pipeline with the name and nodes of p, which new nodes can
// read. It is how a pipeline file gets steps written in Go. p is unchanged.
func (p *Pipeline) Extend() *Builder {
	return &Builder{spec: p.plan.Spec(), sites: map[string]string{"": callSite(1)}}
}

// Partitions sets the number of state partitions, from 1 to 256. The default is
// that of the largest source topic, up to 16. The first run fixes it.
func (b *Builder) Partitions(n int) *Builder {
	b.spec.Partitions, b.sites["partitions"] = n, callSite(1)
	return b
}

// Stream adds a sequence of records.
func (b *Builder) Stream(name string) *Node { return b.add("stream", name) }

// Table adds a set of rows, which can be queried as the store of that name.
func (b *Builder) Table(name string) *Node { return b.add("table", name) }

func (b *Builder) add(kind, name string) *Node {
	n := &Node{builder: b, kind: kind, spec: plan.NodeSpec{Name: name}}
	b.nodes, b.sites[n.path()] = append(b.nodes, n), callSite(2)
	return n
}

// Build checks the pipeline. Its error lists every mistake, each with its node
// and the file and line of the call that made it.
func (b *Builder) Build() (*Pipeline, error) {
	if len(b.errs) > 0 {
		return nil, slices.Clone(b.errs)
	}
	spec := b.spec
	for _, n := range b.nodes {
		if n.kind == "table" {
			spec.Tables = append(spec.Tables, n.snapshot())
		} else {
			spec.Streams = append(spec.Streams, n.snapshot())
		}
	}
	p, err := plan.Compile(&spec)
	if faults, ok := errors.AsType[plan.Errors](err); ok {
		for _, fault := range faults {
			b.locate(fault)
		}
	}
	return pipelineOf(p, err)
}

// locate gives a fault its node, and the call behind its part or the nearest around it.
func (b *Builder) locate(fault *plan.Error) {
	path := fault.Path
	for b.sites[path] == "" {
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
	fault.File = b.sites[path]
	if section, rest, ok := strings.Cut(fault.Path, "."); ok {
		name, _, _ := strings.Cut(rest, ".")
		fault.Message = strings.TrimSuffix(section, "s") + " " + name + ": " + fault.Message
	}
}

// callSite returns the file and line of the call that is depth frames above its caller.
func callSite(depth int) string {
	_, file, line, _ := runtime.Caller(depth + 1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

// A stage is a place in the fixed order of a node's steps.
type stage uint8

const (
	anywhere stage = iota
	firstStep
	setStep
	whereStep
	selectStep
	keyStep
	tableStep
	outputStep
)

// A call is one use of a Node's methods, while it is checked.
type call struct {
	*Node
	method, site string
}

// call begins the method that calls it, which is for a step of the given stage.
// An empty text is refused, since a Spec would take it for a key left out.
func (n *Node) call(method string, at stage, texts ...string) call {
	c := call{n, method, callSite(2)}
	if slices.Contains(texts, "") {
		c.refuse("is given an empty text", "Give it a value, or leave the call out.")
	}
	return c.at(at)
}

// at refuses a step that is written after one that it would run before.
func (c call) at(s stage) call {
	if s != anywhere && s < c.stage {
		c.refuse("is written after "+c.last+", but would run before it",
			"A node's steps have a fixed order. Swap the calls, or move this one to a second node that reads this one.")
	} else if s != anywhere {
		c.stage, c.last = s, c.method
	}
	return c
}

// gives notes that the call makes a part, which a node can have only once.
func (c call) gives(part string) call {
	path := c.path() + "." + part
	if slices.Contains(c.parts, part) {
		c.refuse("repeats what the call at "+c.builder.sites[path]+" has set", "Remove one, or move it to a second node that reads this one.")
	}
	c.parts, c.builder.sites[path] = append(c.parts, part), c.site
	return c
}

// adds is gives for an entry of a section, such as one field of `set`.
func (c call) adds(section, entry string) {
	path := c.path() + "." + section
	c.builder.sites[path] = cmp.Or(c.builder.sites[path], c.site)
	c.gives(section + "." + entry)
}

func (c call) refuse(problem, fix string) {
	c.builder.errs = append(c.builder.errs, &plan.Error{
		File: c.site, Path: c.path(), Message: fmt.Sprintf("%s %s: %s %s", c.kind, c.spec.Name, c.method, problem), Suggestion: fix,
	})
}

// follows refuses a call that has nothing to apply to.
func (c call) follows(ok bool, what string) bool {
	if !ok {
		c.refuse("belongs right after "+what, "Move it there.")
	}
	return ok
}

func (n *Node) path() string { return n.kind + "s." + n.spec.Name }

// snapshot returns a Spec that later calls on n don't change.
func (n *Node) snapshot() plan.NodeSpec {
	s := n.spec
	s.Join, s.Dedupe, s.Over, s.Match, s.Window, s.To = clone(s.Join), clone(s.Dedupe), clone(s.Over), clone(s.Match), clone(s.Window), clone(s.To)
	s.Rank = clone(s.Rank)
	if s.Match != nil {
		s.Match.Steps = slices.Clone(s.Match.Steps)
	}
	return s
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (c call) expressions(sources []string) (list []plan.Expression) {
	if len(sources) == 0 {
		c.refuse("is given no expression", "Give it one, or leave the call out.")
	}
	for _, source := range sources {
		list = append(list, plan.Expression{Source: source})
	}
	return list
}
