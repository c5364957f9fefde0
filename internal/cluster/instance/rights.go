package instance

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/plan"
)

// checkRights names at once every right on a topic whose lack would otherwise
// show only later, one at a time, in a partition that keeps reopening. A broker
// that doesn't tell a user's rights passes.
func (i *Instance) checkRights(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.IncludeTopicAuthorizedOperations = true
	for _, topic := range i.config.Plan.TopicNeeds() {
		if !plan.IsPattern(topic.Name) {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(topic.Name)})
		}
	}
	response, err := request.RequestWith(ctx, i.pool)
	if err != nil {
		return fmt.Errorf("asking Kafka for this user's rights: %w", err)
	}
	granted := map[string]int32{}
	for _, topic := range response.Topics {
		if topic.Topic != nil && topic.ErrorCode == 0 && topic.AuthorizedOperations > 0 {
			granted[*topic.Topic] = topic.AuthorizedOperations
		}
	}

	checked := map[string]kmsg.ACLOperation{"Read": kmsg.ACLOperationRead, "Write": kmsg.ACLOperationWrite, "Delete": kmsg.ACLOperationDelete}
	var missing []string
	for _, acl := range i.config.Plan.ACLs() {
		bits, told := granted[acl.Name]
		for _, name := range acl.Operations {
			if operation, ok := checked[name]; ok && told && acl.Resource == "Topic" && bits&(1<<operation) == 0 {
				missing = append(missing, fmt.Sprintf("%s on topic %q", name, acl.Name))
			}
		}
	}
	if missing != nil {
		return fmt.Errorf("this Kafka user needs the right %s; `edge check` lists all that the pipeline needs", strings.Join(missing, ", and "))
	}
	return nil
}
