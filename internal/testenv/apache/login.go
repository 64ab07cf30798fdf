package apache

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Password is that of every user. interop/kafka/src/AnyUser.java checks it.
const Password = "s3cr3t"

// Grant gives rights to a user, who has none at first, and waits until every node knows them.
// A right is KIND:NAME:OPERATIONS, such as topic:orders:Read,Describe, group:etl:Read,
// transactional-id:kpipe-*:Write or cluster:kafka-cluster:Create. A name that ends in * is a prefix.
func (c *Cluster) Grant(ctx context.Context, user string, rights ...string) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, right := range rights {
		acls, err := parseRight(user, right)
		if err != nil {
			return fmt.Errorf("right %s: %w", right, err)
		}
		request.Creations = append(request.Creations, acls...)
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	defer client.Close()
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
			return err
		}
	}
	return poll(ctx, c.Nodes, func(ctx context.Context) error {
		for _, seed := range client.SeedBrokers() {
			for _, acl := range request.Creations {
				if err := checkKnown(ctx, seed, acl); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func parseRight(user, right string) ([]kmsg.CreateACLsRequestCreation, error) {
	parts := strings.Split(right, ":")
	if len(parts) != 3 {
		return nil, fmt.Errorf("has %d parts, want KIND:NAME:OPERATIONS", len(parts))
	}
	kind, err := kmsg.ParseACLResourceType(parts[0])
	if err != nil {
		return nil, err
	}
	acl := kmsg.CreateACLsRequestCreation{
		ResourceType: kind, ResourceName: parts[1], ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if prefix, ok := strings.CutSuffix(parts[1], "*"); ok && prefix != "" {
		acl.ResourceName, acl.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	var acls []kmsg.CreateACLsRequestCreation
	for operation := range strings.SplitSeq(parts[2], ",") {
		if acl.Operation, err = kmsg.ParseACLOperation(operation); err != nil {
			return nil, err
		}
		acls = append(acls, acl)
	}
	return acls, nil
}

func checkKnown(ctx context.Context, node kmsg.Requestor, acl kmsg.CreateACLsRequestCreation) error {
	request := &kmsg.DescribeACLsRequest{
		ResourceType: acl.ResourceType, ResourceName: &acl.ResourceName, ResourcePatternType: acl.ResourcePatternType,
		Principal: &acl.Principal, Operation: acl.Operation, PermissionType: acl.PermissionType,
	}
	response, err := request.RequestWith(ctx, node)
	if err == nil && len(response.Resources) == 0 {
		return fmt.Errorf("a node lacks the right %s on %s", acl.Operation, acl.ResourceName)
	}
	return err
}

// LoginProperties returns the client settings of a user, in the format of kcat's -F.
func (c *Cluster) LoginProperties(user string) string {
	return fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=%s\nsasl.password=%s\n",
		c.LoginBrokers(), user, Password)
}

// Denials returns the lines in which the nodes' authorizers have denied a user something.
func (c *Cluster) Denials(user string) ([]string, error) {
	var denials []string
	for _, node := range c.Nodes {
		log, err := node.Log()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(log) {
			if strings.Contains(line, "Principal = User:"+user+" is Denied") {
				denials = append(denials, line)
			}
		}
	}
	return denials, nil
}
