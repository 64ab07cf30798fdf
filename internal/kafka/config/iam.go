package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
)

// IAM makes the tokens that log in to AWS MSK.
type IAM struct {
	sign func(context.Context) (token string, expiresMilli int64, err error)

	mu      sync.Mutex
	token   string
	expires time.Time
}

// Token returns a token that lasts at least five more minutes. Each new one is
// signed with credentials that are looked up afresh, so these may rotate.
func (i *IAM) Token(ctx context.Context) (token string, expires time.Time, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Until(i.expires) < 5*time.Minute {
		token, milli, err := i.sign(ctx)
		if err != nil {
			return "", time.Time{}, fmt.Errorf("no AWS credentials for MSK IAM: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%w)", err)
		}
		i.token, i.expires = token, time.UnixMilli(milli)
	}
	return i.token, i.expires, nil
}

func (l login) readIAM(s *Settings) (*IAM, error) {
	if s.TLS == nil {
		return nil, errors.New("an IAM token must not travel in plain text: set security.protocol=SASL_SSL")
	}
	options := l.module.Options
	for name := range options {
		if !slices.Contains([]string{
			"awsProfileName", "awsRoleArn", "awsRoleSessionName", "awsRoleExternalId", "awsStsRegion",
			"awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs",
		}, name) {
			return nil, l.source.errorf("the option %s is not supported; give credentials by the AWS_* variables, awsProfileName or awsRoleArn", name)
		}
	}
	region := cmp.Or(regionOf(s.Brokers[0]), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), options["awsStsRegion"])
	if region == "" {
		return nil, fmt.Errorf("the name %s does not tell its AWS region: set AWS_REGION", s.Brokers[0])
	}
	profile, role := options["awsProfileName"], options["awsRoleArn"]
	if profile != "" && role != "" {
		return nil, l.source.errorf("give awsProfileName or awsRoleArn, not both; a profile can name its own role_arn")
	}
	return &IAM{sign: func(ctx context.Context) (string, int64, error) {
		ctx, cancel := context.WithTimeout(ctx, s.loginTimeout())
		defer cancel()
		switch {
		case profile != "":
			return signer.GenerateAuthTokenFromProfile(ctx, region, profile)
		case role != "":
			return signer.GenerateAuthTokenFromRoleWithExternalId(ctx, region, role, options["awsRoleSessionName"], options["awsRoleExternalId"])
		}
		return signer.GenerateAuthToken(ctx, region)
	}}, nil
}

func regionOf(broker string) string {
	if m := regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`).FindStringSubmatch(broker); m != nil {
		return m[1]
	}
	return ""
}
