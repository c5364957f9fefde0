package embedded

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// joinRequest has a rebalance timeout that no test outlasts, so only a session timer can remove its member.
func joinRequest(session time.Duration) *kmsg.JoinGroupRequest {
	r := kmsg.NewPtrJoinGroupRequest()
	r.Version = 3 // the last that needs no member id
	r.Group, r.ProtocolType, r.Protocols = "shop", "test", []kmsg.JoinGroupRequestProtocol{{Name: "test"}}
	r.SessionTimeoutMillis, r.RebalanceTimeoutMillis = int32(session.Milliseconds()), int32(time.Hour.Milliseconds())
	return r
}

func TestMembersThatDieInARebalanceExpire(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := StartBroker(BrokerOptions{})
	check(err)
	defer b.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	awaitMembers := func(n int) []kmsg.DescribeGroupsResponseGroupMember {
		t.Helper()
		for ; ; time.Sleep(5 * time.Millisecond) {
			described, err := (&kmsg.DescribeGroupsRequest{Groups: []string{"shop"}}).RequestWith(ctx, client)
			if err != nil {
				t.Fatalf("waiting for the group to have %d members: %v", n, err)
			}
			if members := described.Groups[0].Members; len(members) == n {
				return members
			}
		}
	}
	join := func(session time.Duration) net.Conn {
		conn, err := net.Dial("tcp", b.Addr())
		check(err)
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, joinRequest(session), 1))
		check(err)
		return conn
	}

	// The first member never joins again, so the others wait for it. kfake alone forgets each of those by an even chance.
	defer join(time.Minute).Close()
	first := awaitMembers(1)[0].MemberID
	const killed = 16
	for range killed {
		check(join(100 * time.Millisecond).Close())
	}
	awaitMembers(1 + killed)

	left, err := (&kmsg.LeaveGroupRequest{Group: "shop", Members: []kmsg.LeaveGroupRequestMember{{MemberID: first}}}).RequestWith(ctx, client)
	check(err)
	check(kerr.ErrorForCode(left.ErrorCode))
	awaitMembers(0)
}
