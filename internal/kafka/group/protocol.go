package group

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/balancer"
)

// Both messages are JSON in the user data of Kafka's consumer protocol, so that
// its tools can describe the group. Fields may be added within a version.
const (
	protocolType = "consumer"
	protocolName = "edge"
	version      = 1
)

// Running is the plan in force, as far as a member knows.
type Running struct {
	// Plan is its fingerprint.
	Plan string `json:"plan"`
	// Switch is the number of the cut at which it was stored, or 0.
	Switch int64 `json:"switch,omitempty"`
	// Text lets a member with another file run it. It may be missing.
	Text []byte `json:"text,omitempty"`
	// Names says which stored tables are the plan's, unless each has its own name.
	Names []byte `json:"names,omitempty"`
}

// application is what a member sends when it joins.
type application struct {
	Version int `json:"version"`
	balancer.Member
	Running
	// File is the fingerprint of the member's own pipeline.
	File       string   `json:"file,omitempty"`
	Features   []string `json:"features,omitempty"`
	Partitions int32    `json:"partitions"`
	Standbys   int      `json:"standbys"`
	Started    int64    `json:"started"`
	// Admitted says that its last assignment did not make it wait.
	Admitted bool `json:"admitted"`

	id string
}

// Assignment is what a member gets from a rebalance. Its slices have one element
// for each of the member's partitions.
type Assignment struct {
	Version int `json:"version"`
	balancer.Placement
	// Staying counts the instances that are not leaving.
	Staying int `json:"staying"`
	// Waiting counts those that are not admitted.
	Waiting int `json:"waiting,omitempty"`
	// Features are those that every admitted member has. A leader that knows of none names none.
	Features []string `json:"features,omitempty"`
	// File is the fingerprint of the admitted members' own pipelines, if they agree.
	// One that has handed over its partitions has no say.
	File string `json:"file,omitempty"`
	// Running has its text only for a member that runs something else.
	Running Running `json:"running,omitzero"`
	// Wait is set if the member is not admitted. It then holds nothing, even if
	// the table names its URL.
	Wait *Wait `json:"wait,omitempty"`
}

// Wait says why a member is not admitted.
type Wait struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Reason is the kind of a [Wait].
type Reason string

// The reasons to wait.
const (
	OtherPlan    Reason = "plan"
	SameURL      Reason = "url"
	OtherVersion Reason = "version"
)

func (a application) encode(sources map[string]int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Topics = slices.Sorted(maps.Keys(sources))
	metadata.UserData, _ = json.Marshal(a) // plain data always marshals
	return metadata.AppendTo(nil)
}

func decodeApplication(member kmsg.JoinGroupResponseMember) (application, bool) {
	a := application{id: member.MemberID}
	var metadata kmsg.ConsumerMemberMetadata
	ok := metadata.ReadFrom(member.ProtocolMetadata) == nil && json.Unmarshal(metadata.UserData, &a) == nil
	return a, ok && a.Version == version && a.URL != "" && a.Partitions > 0
}

// encode also lists, in Kafka's own terms, the source partitions that url reads.
func (a Assignment) encode(url string, sources map[string]int32) []byte {
	assignment := kmsg.NewConsumerMemberAssignment()
	assignment.UserData, _ = json.Marshal(a) // plain data always marshals
	if a.Wait != nil {
		return assignment.AppendTo(nil)
	}
	for _, topic := range slices.Sorted(maps.Keys(sources)) {
		read := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
		for p := range sources[topic] {
			if a.Owners[int(p)%len(a.Owners)] == url {
				read.Partitions = append(read.Partitions, p)
			}
		}
		assignment.Topics = append(assignment.Topics, read)
	}
	return assignment.AppendTo(nil)
}

// decodeAssignment turns what it can't read into a reason to wait.
func decodeAssignment(data []byte, partitions int32) Assignment {
	var a Assignment
	var assignment kmsg.ConsumerMemberAssignment
	readable := assignment.ReadFrom(data) == nil && json.Unmarshal(assignment.UserData, &a) == nil && a.Version == version
	n := int(partitions)
	if readable && len(a.Owners) == n && len(a.Standbys) == n && len(a.Next) == n {
		return a
	}
	if !readable || a.Wait == nil {
		a.Wait = otherVersion()
	}
	return Assignment{Version: version, Placement: balancer.Balance(nil, partitions, 0), Wait: a.Wait}
}

func otherVersion() *Wait {
	return &Wait{OtherVersion, "the group's leader runs a release of edge with another group protocol; stop the instances of the older release"}
}

// lead computes every member's assignment. It admits those that can run the
// plan in force, and of members with one URL the most senior.
func lead(members []kmsg.JoinGroupResponseMember, generation int32, sources map[string]int32) []kmsg.SyncGroupRequestGroupAssignment {
	var applications []application
	waits, urls := map[string]*Wait{}, map[string]string{}
	for _, member := range members {
		if a, ok := decodeApplication(member); ok {
			applications = append(applications, a)
		} else {
			waits[member.MemberID] = otherVersion()
		}
	}
	slices.SortFunc(applications, bySeniority)

	shared, running, plans := Assignment{Version: version}, inForce(applications), map[string]string{}
	var admitted []balancer.Member
	var partitions int32
	var standbys int
	for _, a := range applications {
		waits[a.id] = admit(a, running, admitted)
		if waits[a.id] != nil {
			continue
		}
		if len(admitted) == 0 {
			shared.Features = slices.Clone(a.Features)
		}
		shared.Features = slices.DeleteFunc(shared.Features, func(f string) bool { return !slices.Contains(a.Features, f) })
		plans[a.id] = a.Plan
		admitted, urls[a.id] = append(admitted, a.Member), a.URL
		partitions, standbys = a.Partitions, max(standbys, a.Standbys)
		if !a.Leaving {
			shared.Staying++
		}
	}
	shared.Placement = balancer.Balance(admitted, partitions, standbys)
	shared.Generation, shared.Waiting = generation, len(members)-len(admitted)
	shared.File = commonFile(slices.DeleteFunc(applications, func(a application) bool {
		return waits[a.id] != nil || a.Leaving && shared.Staying > 0 && len(a.Owned) == 0
	}))

	var out []kmsg.SyncGroupRequestGroupAssignment
	for _, member := range members {
		id := member.MemberID
		shared.Wait, shared.Running = waits[id], running.Running
		if plans[id] == running.Plan {
			shared.Running.Text = nil
		}
		out = append(out, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: shared.encode(urls[id], sources)})
	}
	return out
}

func commonFile(members []application) string {
	if len(members) == 0 || slices.ContainsFunc(members, func(a application) bool { return a.File != members[0].File }) {
		return ""
	}
	return members[0].File
}

// inForce returns the member that knows best which plan runs: the most senior,
// unless another has seen a later switch.
func inForce(bySeniority []application) (best application) {
	for i, a := range bySeniority {
		if i == 0 || best.File != "" && a.Admitted && a.Switch > best.Switch {
			best = a
		}
	}
	return best
}

// bySeniority puts owners first, so that admitting a newcomer never takes a
// partition from a member that claims it.
func bySeniority(a, b application) int {
	rank := func(a application) int {
		switch {
		case len(a.Owned) > 0:
			return 0
		case a.Admitted:
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Started, b.Started), cmp.Compare(a.id, b.id))
}

func admit(a, senior application, admitted []balancer.Member) *Wait {
	if slices.ContainsFunc(admitted, func(m balancer.Member) bool { return m.URL == a.URL }) {
		return &Wait{SameURL, fmt.Sprintf("another member advertises %s too; if that is an earlier run of this instance it times out in a few seconds, "+
			"otherwise give each instance its own --advertise", a.URL)}
	}
	canRun := a.Plan == senior.Plan || a.File != "" && (a.File == senior.Plan || len(senior.Text) > 0)
	if !canRun || a.Partitions != senior.Partitions {
		return &Wait{OtherPlan, fmt.Sprintf("%s runs a different version of the pipeline; this one starts when all instances with that version have stopped", senior.URL)}
	}
	return nil
}
