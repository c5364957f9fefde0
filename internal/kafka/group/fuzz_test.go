package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Whatever two members send, each gets an assignment that covers its partitions.
func FuzzProtocol(f *testing.F) {
	const partitions = 3
	f.Add(`{"version":1,"url":"a","partitions":3,"standbys":1,"owned":[0,2],"generation":4}`,
		`{"version":1,"url":"b","partitions":3,"leaving":true,"owned":[2,-1,9],"warm":[1],"held":[0]}`)
	f.Add(`{"version":2}`, `{"version":1,"owners":["a"],"wait":{"reason":"plan"}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var members []kmsg.JoinGroupResponseMember
		var assignments [][]byte
		for i, data := range []string{first, second} {
			metadata := kmsg.ConsumerMemberMetadata{UserData: []byte(data)}
			member := kmsg.JoinGroupResponseMember{MemberID: string(rune('a' + i)), ProtocolMetadata: metadata.AppendTo(nil)}
			if a, _ := decodeApplication(member); a.Partitions > 1000 {
				t.Skip("a placement takes memory for each partition")
			}
			members = append(members, member)
			assignments = append(assignments, (&kmsg.ConsumerMemberAssignment{UserData: []byte(data)}).AppendTo(nil))
		}
		for _, led := range lead(members, 5, map[string]int32{"in": 4}) {
			assignments = append(assignments, led.MemberAssignment)
		}
		for _, data := range assignments {
			if a := decodeAssignment(data, partitions); len(a.Owners) != partitions || len(a.Standbys) != partitions || len(a.Next) != partitions {
				t.Fatalf("got %+v", a)
			}
		}
	})
}
