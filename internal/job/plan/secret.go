package plan

import (
	"slices"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/setting"
)

// A Secret is a value that reaches a stage only through its environment.
type Secret struct {
	Value string
	setting.Trace
}

// SecretOf reads a setting that is a secret.
func SecretOf(n *setting.Node) Secret {
	if n == nil {
		return Secret{}
	}
	return Secret{n.Text(), n.Trace}
}

// PassSecret gives a stage a secret in a variable. The printed pipeline fetches it by name.
func (j *Job) PassSecret(s *pipeline.Stage, variable, name string, secret Secret) {
	j.Secrets[name] = secret
	// A shell's command substitution drops line breaks at the end, and both ways must agree.
	s.Env = append(s.Env, pipeline.Variable{Name: variable, Value: strings.TrimRight(secret.Value, "\n"), Secret: name})
	for _, v := range secret.Vars {
		j.need(setting.EnvName(v), "set it to the value of --var "+v)
	}
}

func (j *Job) need(variable, hint string) {
	if need := (pipeline.Need{Name: variable, Hint: hint}); !slices.Contains(j.pipeline.Needs, need) {
		j.pipeline.Needs = append(j.pipeline.Needs, need)
	}
}

// PassAccessKey gives a kmc-sink the file's key pair. Without one it has that of the environment.
func (j *Job) PassAccessKey(s *pipeline.Stage, id, key *setting.Node) {
	switch hasID, hasKey := id.Given(), key.Given(); {
	case hasID && hasKey:
		j.PassSecret(s, "ALIBABA_CLOUD_ACCESS_KEY_ID", "access_id", SecretOf(id))
		j.PassSecret(s, "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "access_key", SecretOf(key))
		s.Env = append(s.Env, pipeline.Variable{Name: "ALIBABA_CLOUD_SECURITY_TOKEN"}) // it would belong to another pair
	case hasID:
		id.Refusef("its secret key is missing")
	case hasKey:
		key.Refusef("its access id is missing")
	}
}

// Address reads a URL that will be shown.
func Address(n *setting.Node) string {
	address := n.Trimmed()
	if strings.Contains(address, "@") {
		n.Refusef("a login cannot be part of this address")
	}
	return address
}
