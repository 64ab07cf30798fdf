import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Follows a topic as a member of a group, until a byte comes on stdin. It prints each value,
 * and on stderr "has N partitions" whenever that number changes.
 */
public final class Member {
    private Member() {
    }

    /** Takes the brokers' addresses, the group, its protocol (classic or consumer) and the topic. */
    public static void main(String[] args) throws IOException {
        Map<String, Object> settings = new HashMap<>(Map.of(
            "bootstrap.servers", args[0], "group.id", args[1], "group.protocol", args[2],
            "auto.offset.reset", "earliest", "fetch.max.wait.ms", 50));
        if ("classic".equals(args[2])) {
            settings.put("heartbeat.interval.ms", 500); // the other protocol has it from the broker
        }
        // The consumer commits by itself before it gives up a partition, and when it is closed.
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[3]));
            int owned = 0;
            while (System.in.available() == 0) {
                for (var record : consumer.poll(Duration.ofMillis(50))) {
                    System.out.println(record.value());
                }
                if (owned != consumer.assignment().size()) {
                    owned = consumer.assignment().size();
                    System.err.println("has " + owned + " partitions");
                }
            }
        }
    }
}
