// Package firehose translates the environment of a Firehose deployment with a MaxCompute sink.
package firehose

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/kafka"
)

// Translate fills in the job from its sheet.
func Translate(j *plan.Job) {
	env := j.Sheet.Root
	read(j, env)
	fromKey := env.Get("SINK_CONNECTOR_SCHEMA_MESSAGE_MODE").Choice("LOG_MESSAGE", "LOG_MESSAGE", "LOG_KEY") == "LOG_KEY"
	for _, name := range []string{"INPUT_SCHEMA_DATA_TYPE", "SINK_CONNECTOR_SCHEMA_DATA_TYPE"} {
		env.Get(name).Choice("", "protobuf")
	}
	message := messageType(env, fromKey)
	var s *pipeline.Stage
	switch sink := env.Get("SINK_TYPE"); {
	case j.SourceOnly && fromKey:
		s = j.Project("__key__").Flag("--key-format", "protobuf").Flag("--key-message", message)
	case j.SourceOnly:
		s = j.Project("*").Flag("--format", "protobuf").Flag("--message", message)
	case !sink.Given() || strings.EqualFold(sink.Trimmed(), "maxcompute"):
		s = load(j, env).Flag("--message", message)
		if fromKey {
			s.Flag("--message-from", "key")
		}
		refresh(s, env)
	default:
		plan.Unsupported(sink, "this sink", "kjob writes maxcompute")
		s = j.Project()
		skipSink(j, env)
	}
	descriptors(j, s, env)
	handleErrors(j, s, env)
	if j.SourceOnly {
		skipSink(j, env)
	}
	if engine := env.Get("FILTER_ENGINE"); !j.Omits(engine) && !strings.EqualFold(cmp.Or(engine.Trimmed(), "no_op"), "no_op") {
		plan.Unsupported(engine, "a filter", "kproj's --where and --jq can often do its work")
	}
	env.NoEffectAll("no filter runs", "FILTER_*")
	env.NoEffectAll("descriptors are fetched with kmc-sink's own timeouts and strategy", "SCHEMA_REGISTRY_STENCIL_*")
	env.NoEffectAll("kmc-sink retries what can succeed, and then stops", "RETRY_*", "ERROR_TYPES_FOR_RETRY")
	env.NoEffectAll("--rejects keeps dirty records", "DLQ_*", "ERROR_TYPES_FOR_DLQ")
	env.NoEffectAll("there is no JVM, and no metrics or traces are sent", "METRIC_*", "TRACE_*", "LOG_LEVEL", "APPLICATION_*",
		"JAVA_*", "_JAVA_OPTIONS", "JVM_*", "SINK_POOL_*", "SINK_METRICS_*", "POD_NAME")
}

func skipSink(j *plan.Job, env *setting.Node) {
	for _, m := range env.All() {
		if strings.HasPrefix(m.Name, "SINK_") {
			j.Omits(m.Node)
			m.Skip()
		}
	}
}

func read(j *plan.Job, env *setting.Node) {
	env.NoEffectAll("offsets are committed once their rows are stored", "SOURCE_KAFKA_ASYNC_COMMIT_ENABLE", "SOURCE_KAFKA_POLL_TIMEOUT_MS",
		"SOURCE_KAFKA_COMMIT_ONLY_CURRENT_PARTITIONS_ENABLE", "SOURCE_KAFKA_CONSUMER_MODE", "SOURCE_KAFKA_CONSUMER_CONFIG_AUTO_COMMIT_ENABLE",
		"SOURCE_KAFKA_CONSUMER_CONFIG_MANUAL_COMMIT_MIN_INTERVAL_MS")
	r := plan.Reading{
		Connection: plan.Connection{Owner: env, Servers: env.Get("SOURCE_KAFKA_BROKERS")}, From: []string{"committed"},
		Group: cmp.Or(j.GroupOverride(), env.Need("SOURCE_KAFKA_CONSUMER_GROUP_ID").Trimmed()), Commit: true, Member: true, Follow: true,
	}
	for _, m := range env.Members() {
		if name, ok := strings.CutPrefix(m.Name, "SOURCE_KAFKA_CONSUMER_CONFIG_"); ok && !m.Handled() && m.Given() {
			r.Add(strings.ReplaceAll(strings.ToLower(name), "_", "."), m.Node)
		}
	}
	reader := j.Read(r)
	if topic := env.Need("SOURCE_KAFKA_TOPIC"); kafka.IsTopicName(topic.Trimmed()) {
		reader.Flag("-t", topic.Trimmed())
	} else {
		reader.Flag("--pattern", plan.Pattern(topic))
	}
}

func messageType(env *setting.Node, fromKey bool) string {
	value, key := env.Get("SINK_CONNECTOR_SCHEMA_PROTO_MESSAGE_CLASS"), env.Get("SINK_CONNECTOR_SCHEMA_PROTO_KEY_CLASS")
	input := env.Get("INPUT_SCHEMA_PROTO_CLASS")
	if fromKey {
		const why = "the key is loaded"
		value.NoEffect(why)
		input.NoEffect(why)
		return env.Need("SINK_CONNECTOR_SCHEMA_PROTO_KEY_CLASS").Trimmed()
	}
	key.NoEffect("the value is loaded")
	name := cmp.Or(value.Trimmed(), input.Trimmed())
	if name == "" {
		env.RefuseMissing("SINK_CONNECTOR_SCHEMA_PROTO_MESSAGE_CLASS")
	} else if input.Given() && input.Trimmed() != name {
		input.NoEffect("SINK_CONNECTOR_SCHEMA_PROTO_MESSAGE_CLASS names the type")
	}
	return name
}

// descriptors says where the message type comes from: the command line's files, or else Stencil.
func descriptors(j *plan.Job, s *pipeline.Stage, env *setting.Node) {
	enable, urls := env.Get("SCHEMA_REGISTRY_STENCIL_ENABLE"), env.Get("SCHEMA_REGISTRY_STENCIL_URLS")
	if len(j.Protos) > 0 || j.DescriptorSet != "" {
		for _, file := range j.Protos {
			s.Flag("--proto", file)
		}
		s.Option("--descriptor-set", j.DescriptorSet)
		env.NoEffectAll("the command line gives the types", "SCHEMA_REGISTRY_STENCIL_*")
		return
	}
	if !enable.Bool(false) || !urls.Given() {
		urls.Skip()
		j.Sheet.Refusef("Java's compiled classes cannot be loaded: set SCHEMA_REGISTRY_STENCIL_ENABLE and SCHEMA_REGISTRY_STENCIL_URLS, or give --proto or --descriptor-set")
		return
	}
	headers := plan.SecretOf(env.Get("SCHEMA_REGISTRY_STENCIL_FETCH_HEADERS"))
	if token := plan.SecretOf(env.Get("SCHEMA_REGISTRY_STENCIL_FETCH_AUTH_BEARER_TOKEN")); token.Value != "" {
		headers.Value += "\nAuthorization: Bearer " + token.Value
		headers.Join(token.Trace)
	}
	addresses := urls.List()
	for _, address := range addresses {
		u, err := url.Parse(address)
		switch {
		case err != nil || u.Host == "" || u.User == nil && strings.Contains(address, "@"):
			urls.Refusef("expected URLs such as https://host/v1beta1/namespaces/NAME/schemas/NAME")
			continue
		case u.User != nil && len(addresses) > 1:
			urls.Refusef("a login in one of several URLs would be sent to all; use SCHEMA_REGISTRY_STENCIL_FETCH_HEADERS")
		case u.User != nil:
			password, _ := u.User.Password()
			headers.Value += "\nAuthorization: Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
			headers.Join(urls.Trace)
		}
		u.User = nil
		s.Flag("--stencil-url", u.String())
	}
	if headers.Value != "" {
		j.PassSecret(s, "KPIPE_STENCIL_HEADERS", "stencil_headers", headers)
	}
}

func refresh(s *pipeline.Stage, env *setting.Node) {
	ttl := env.Get("SCHEMA_REGISTRY_STENCIL_CACHE_TTL_MS")
	if !env.Get("SCHEMA_REGISTRY_STENCIL_CACHE_AUTO_REFRESH").Bool(true) {
		s.Flag("--refresh-interval", "0")
		ttl.NoEffect("SCHEMA_REGISTRY_STENCIL_CACHE_AUTO_REFRESH is false")
	} else if n, ok := ttl.Int(1); ok {
		s.Flag("--refresh-interval", plan.Millis(n).String())
	}
}

// handleErrors maps Firehose's classes of error onto the one limit on dirty records.
func handleErrors(j *plan.Job, s *pipeline.Stage, env *setting.Node) {
	if failing := env.Get("ERROR_TYPES_FOR_FAILING"); failing.Present() {
		dirty := []string{"DESERIALIZATION_ERROR", "INVALID_MESSAGE_ERROR", "UNKNOWN_FIELDS_ERROR", "SINK_UNKNOWN_ERROR", "SINK_NON_RETRYABLE_ERROR"}
		others := []string{"SINK_4XX_ERROR", "SINK_5XX_ERROR", "SINK_RETRYABLE_ERROR", "DEFAULT_ERROR"}
		fatal := map[string]bool{}
		for _, name := range failing.List() {
			if class := strings.ToUpper(name); slices.Contains(dirty, class) {
				fatal[class] = true
			} else if !slices.Contains(others, class) { // a misspelt class would let every dirty record be skipped
				failing.Refusef("%.40q is not a class of error; those of dirty records are %s", name, strings.Join(dirty, ", "))
			}
		}
		if len(fatal) == 0 {
			j.SkipDirty(s)
		} else if len(fatal) < len(dirty) && j.MaxErrors == "" {
			failing.Notef("dirty records are of one class here, and the first stops the job; --max-errors allows some")
		}
	}
	if dlq := env.Get("DLQ_SINK_ENABLE"); !j.Omits(dlq) && dlq.Bool(false) && j.Rejects == "" {
		dlq.Refusef("the dead letter queue is a file here; name it with --rejects FILE")
	}
}
