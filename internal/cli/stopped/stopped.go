// Package stopped holds what the commands share that delete a stopped pipeline's state.
package stopped

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/kafka/broker"
)

// Check fails while any instance of the pipeline runs.
func Check(ctx context.Context, admin *kadm.Client, pipeline string) error {
	var groups kadm.DescribedGroups
	err := broker.AskCoordinator(ctx, func() (err error) {
		if groups, err = admin.DescribeGroups(ctx, pipeline); err != nil {
			return err
		}
		return groups.Error()
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describing the group %q: %w", pipeline, err)
	}
	if len(groups[pipeline].Members) > 0 {
		return fmt.Errorf("%q is running: stop every instance first. A killed one counts for about ten seconds more", pipeline)
	}
	return nil
}

// Confirm asks for consent, unless answers is nil.
func Confirm(ctx context.Context, out io.Writer, answers io.Reader) error {
	if answers == nil {
		return nil
	}
	fmt.Fprint(out, "Type yes to go on: ")
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(answers).ReadString('\n') // No answer is a no.
		lines <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case answer := <-lines:
		if answer == "yes" || answer == "y" {
			return nil
		}
	}
	return errors.New("nothing was deleted; in a script, add --yes")
}
