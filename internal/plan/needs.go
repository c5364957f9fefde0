package plan

import (
	"cmp"
)

// TopicNeed is a topic that a pipeline uses.
type TopicNeed struct {
	Name string
	Role string // source, output, changelog, shuffle or rejected

	// Settings are those that the topic must have, under Kafka's names.
	Settings map[string]string
}

// messageBytes is what an internal topic must take for the largest row to fit.
const messageBytes = "8388608"

// TopicNeeds returns every topic that the pipeline reads or writes.
func (p *Plan) TopicNeeds() []TopicNeed {
	var needs []TopicNeed
	for _, name := range p.Subscriptions() {
		needs = append(needs, TopicNeed{Name: name, Role: "source"})
	}
	for _, name := range p.OutputTopics() {
		needs = append(needs, TopicNeed{Name: name, Role: "output"})
	}
	return append(needs,
		TopicNeed{p.Changelog(), "changelog", map[string]string{"cleanup.policy": "compact", "max.message.bytes": messageBytes}},
		TopicNeed{p.Shuffle(), "shuffle", map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "max.message.bytes": messageBytes}},
		TopicNeed{p.Rejected(), "rejected", map[string]string{"cleanup.policy": "delete"}})
}

// ACL is a right that the pipeline's Kafka principal needs, in the words of kafka-acls.
type ACL struct {
	Resource   string // Topic, Group or TransactionalId
	Name       string
	Prefixed   bool
	Operations []string
	// Advised are those without which the pipeline still runs.
	Advised []string
}

// ACLs returns the rights that the pipeline needs. Create is not needed for a topic that exists.
func (p *Plan) ACLs() []ACL {
	var acls []ACL
	for _, t := range p.TopicNeeds() {
		operations := map[string][]string{
			"source":    {"Describe", "Read"},
			"output":    {"Describe", "Write", "DescribeConfigs", "Create"},
			"changelog": {"Describe", "Read", "Write", "DescribeConfigs", "Create"},
			"shuffle":   {"Describe", "Read", "Write", "Delete", "DescribeConfigs", "Create"},
			"rejected":  {"Describe", "Read", "Write", "DescribeConfigs", "Create"},
		}
		acl := ACL{Resource: "Topic", Name: t.Name, Operations: operations[t.Role]}
		if t.Role == "output" {
			acl.Advised = []string{"Read"} // to find transactions that Kafka has left open
		}
		if IsPattern(t.Name) {
			prefix := p.subscribed(t.Name).prefix()
			acl.Name, acl.Prefixed = cmp.Or(prefix, "*"), prefix != ""
		}
		acls = append(acls, acl)
	}
	return append(acls,
		ACL{Resource: "Group", Name: p.Name, Operations: []string{"Describe", "Read"}},
		ACL{Resource: "TransactionalId", Name: p.Name + "-", Prefixed: true, Operations: []string{"Describe", "Write"}})
}
