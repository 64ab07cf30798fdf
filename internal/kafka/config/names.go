package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// aliases maps the other client's spelling to the name that this package reads.
var aliases = map[string]string{
	"metadata.broker.list":   "bootstrap.servers",
	"sasl.mechanisms":        "sasl.mechanism",
	"request.required.acks":  "acks",
	"compression.codec":      "compression.type",
	"message.max.bytes":      "max.request.size",
	"message.timeout.ms":     "delivery.timeout.ms",
	"queue.buffering.max.ms": "linger.ms",
	"fetch.max.wait.ms":      "fetch.wait.max.ms",
	"send.buffer.bytes":      "socket.send.buffer.bytes",
	"receive.buffer.bytes":   "socket.receive.buffer.bytes",

	"fetch.message.max.bytes": "max.partition.fetch.bytes",
}

var (
	general = []string{
		"bootstrap.servers", "client.id", "client.rack", "security.protocol", "config.providers", "config.providers.*",
		"isolation.level", "auto.offset.reset", "group.id", "group.instance.id",
		"acks", "enable.idempotence", "compression.type", "max.request.size", "buffer.memory",
		"delivery.timeout.ms", "transaction.timeout.ms",
	}
	// Credentials show that the user meant to use TLS or SASL; options only adjust them.
	tlsMaterial = []string{
		"ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem",
		"ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain",
		"ssl.key.location", "ssl.key.pem", "ssl.certificate.location", "ssl.certificate.pem",
	}
	tlsOptions = []string{
		"ssl.truststore.password", "ssl.truststore.type", "ssl.keystore.password", "ssl.keystore.type", "ssl.key.password",
		"ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification",
		"ssl.protocol", "ssl.enabled.protocols", "ssl.cipher.suites", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm",
	}
	saslMaterial = []string{
		"sasl.jaas.config", "java.security.auth.login.config", "sasl.username", "sasl.password",
		"sasl.kerberos.keytab", "sasl.kerberos.principal",
	}
	saslOptions = []string{
		"sasl.mechanism", "sasl.kerberos.service.name", "java.security.krb5.conf",
		"sasl.client.callback.handler.class", "sasl.login.callback.handler.class",
	}
)

// A group is some names, or prefixes that end in a star, and the reason to give for them.
type group struct {
	why   string
	names []string
}

var unsupported = []group{
	{"OAuth is supported only as AWS MSK IAM", []string{"sasl.oauthbearer.*", "enable.sasl.oauthbearer.unsecure.jwt", "https.ca.*"}},
	{"revocation lists are not supported", []string{"ssl.crl.location"}},
	{"Java classes and OpenSSL modules cannot be loaded", []string{
		"sasl.login.class", "security.providers", "ssl.provider", "ssl.providers", "ssl.engine.*", "ssl.secure.random.implementation",
	}},
	{"it is not supported", []string{"ssl.curves.list", "ssl.sigalgs.list", "ssl.ca.certificate.stores"}},
}

var noEffect = []group{
	{"offsets are committed only with --group, once their rows are written", []string{
		"enable.auto.commit", "auto.commit.*", "enable.auto.offset.store", "offset.store.*",
	}},
	{"kpipe runs the group itself, with the classic protocol", []string{
		"partition.assignment.strategy", "group.protocol", "group.protocol.type", "group.remote.assignor", "share.*",
	}},
	{"messages pass as bytes; kproj --format decodes them and kwrite --mode encodes them", []string{
		"key.serializer*", "value.serializer*", "key.deserializer*", "value.deserializer*", "serializer.encoding", "deserializer.encoding",
		"specific.avro.reader", "auto.register.schemas", "use.latest.version", "key.subject.name.strategy", "value.subject.name.strategy",
	}},
	{"the schema registry is set by --registry and KPIPE_REGISTRY_AUTH", []string{"schema.registry.*", "basic.auth.*", "bearer.auth.*"}},
	{"keys always land where Java's default partitioner puts them", []string{"partitioner", "partitioner.*", "sticky.partitioning.linger.ms"}},
	{"--atomic and --checkpoint choose their own", []string{"transactional.id", "transaction.two.phase.commit.enable"}},
	{"records are sent in order, and again until delivery.timeout.ms", []string{
		"retries", "message.send.max.retries", "max.in.flight", "max.in.flight.requests.per.connection",
		"enable.gapless.guarantee", "queuing.strategy", "delivery.report.only.error", "produce.offset.report",
	}},
	{"a member keeps its place in the group however long the output blocks", []string{"max.poll.interval.ms"}},
	{"only kwrite --create-topic creates a topic", []string{"allow.auto.create.topics"}},
	{"batches are sized in bytes; -n limits a read", []string{"max.poll.records", "consume.callback.max.messages"}},
	{"--connect-timeout bounds the wait", []string{
		"max.block.ms", "default.api.timeout.ms", "socket.connection.setup.*", "metadata.request.timeout.ms", "metadata.fetch.timeout.ms",
	}},
	{"the broker is asked for its version", []string{"api.version.*", "broker.version.fallback"}},
	{"use --log-level and --stats", []string{
		"debug", "log_level", "log.*", "statistics.interval.ms", "metric.reporters", "metrics.*", "enable.metrics.push",
		"auto.include.jmx.reporter", "sun.security.krb5.debug",
	}},
	{"plug-ins cannot be loaded", []string{"interceptor.classes", "plugin.library.paths", "confluent.monitoring.*"}},
	{"tickets and tokens are renewed in the process, before they end", []string{
		"sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin", "sasl.kerberos.ticket.renew.*",
		"sasl.login.refresh.*", "sasl.login.retry.*", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",
	}},
	{"the client's own choice is kept", []string{
		"client.dns.lookup", "check.crcs", "exclude.internal.topics", "enable.partition.eof", "metadata.max.idle.ms", "metadata.recovery.*",
		"compression.level", "compression.gzip.level", "compression.lz4.level", "compression.zstd.level",
		"socket.keepalive.enable", "socket.nagle.disable", "socket.max.fails", "socket.blocking.max.ms", "reconnect.backoff.jitter.ms",
		"broker.address.*", "topic.metadata.*", "topic.blacklist", "client.software.*", "enable.sparse.connections", "enable.random.seed",
		"message.copy.max.bytes", "coordinator.query.interval.ms", "queue.buffering.backpressure.threshold", "internal.*",
		"builtin.features", "zookeeper.*", "go.*",
	}},
}

func mainName(name string) string {
	if main, ok := aliases[name]; ok {
		return main
	}
	return name
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}

func lookUp(groups []group, name string) (why string) {
	if i := slices.IndexFunc(groups, func(g group) bool { return matches(g.names, name) }); i >= 0 {
		return groups[i].why
	}
	return ""
}

// Review judges a property by its name, before any client sees it. It fails for one that Apply
// would refuse, and says why one would have no effect.
func Review(name, value string) (whyNoEffect string, err error) {
	main := mainName(name)
	if !isKnown(main) {
		return "", unknownError(Property{Name: name, Value: "hidden", Origin: "the Kafka client"}, nil)
	}
	if why := lookUp(unsupported, main); why != "" && value != "" {
		return "", fmt.Errorf("%s, and a security setting is never ignored", why)
	}
	switch main + "=" + strings.ToLower(value) { // these ask for what happens anyway
	case "enable.auto.commit=false", "allow.auto.create.topics=false", "client.dns.lookup=use_all_dns_ips",
		"partitioner=murmur2_random", "api.version.request=true", "group.protocol=classic", "enable.metrics.push=false":
		return "", nil
	}
	return lookUp(noEffect, main), nil
}

func knownNames() []string {
	names := slices.Concat(general, tlsMaterial, tlsOptions, saslMaterial, saslOptions,
		slices.Sorted(maps.Keys(tunables)), slices.Sorted(maps.Keys(aliases)))
	for _, g := range slices.Concat(unsupported, noEffect) {
		names = append(names, g.names...)
	}
	return names
}

func isKnown(name string) bool { return matches(knownNames(), name) }
