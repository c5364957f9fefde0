//go:build linux

package faults

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/snapshot"
)

// killSwitchAt restarts all members with the other file, and kills the first that comes to a step of the switch.
func killSwitchAt(step partition.Step) func(scene) error {
	return func(s scene) error {
		file := s.file
		if s.members[0].pipeline == file {
			file = s.variant
		}
		var victim atomic.Pointer[member]
		err := s.restartAll(func() error {
			for _, m := range s.members {
				m.pipeline = file
			}
			for _, m := range s.regulars() {
				m.at(step, func() {
					if victim.CompareAndSwap(nil, m) {
						m.kill()
					}
				})
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := s.await("the step "+string(step), func() bool { return victim.Load() != nil && !victim.Load().up() }); err != nil {
			return err
		}
		if err := victim.Load().start(); err != nil {
			return err
		}
		return each(s.regulars(), func(m *member) error {
			return s.await(m.name+" runs the other file", func() bool {
				var described any
				return s.get(m.url+"/pipeline", &described) == nil && strings.Contains(fmt.Sprint(described), harmlessFilter) == (file == s.variant)
			})
		})
	}
}

// cuts returns those in the bucket, newest first.
func (c *cluster) cuts() []snapshot.Cut {
	repository, err := snapshot.Open(c.ctx, c.snapshots(), snapshot.Options{Endpoint: c.S3Endpoint, AccessKey: c.AccessKey, SecretKey: c.SecretKey})
	c.check(err)
	cuts, _, err := repository.Cuts(c.ctx, c.plan.Name)
	c.check(err)
	return cuts
}
