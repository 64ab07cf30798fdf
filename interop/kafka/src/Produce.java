import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * Writes with Java's producer as the lines of stdin say: "open NAME=VALUE..." for a producer with
 * these settings, "send TOPIC RECORD" (see Lines), "begin", "commit", "abort" and "close".
 */
public final class Produce {
    private final String brokers;
    private final List<Future<RecordMetadata>> sent = new ArrayList<>();
    private KafkaProducer<byte[], byte[]> producer;

    private Produce(String brokers) {
        this.brokers = brokers;
    }

    /** Takes the brokers' addresses. */
    public static void main(String[] args) throws IOException, ExecutionException, InterruptedException {
        var driver = new Produce(args[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            List<String> words = List.of(line.split(" "));
            driver.run(words.get(0), words.subList(1, words.size()));
        }
    }

    private void run(String command, List<String> args) throws ExecutionException, InterruptedException {
        if (!"send".equals(command)) {
            awaitSent(); // so that aborted records are in the log too
        }
        switch (command) {
            case "open" -> open(args);
            case "send" -> sent.add(producer.send(Lines.parse(args.get(0), args.subList(1, args.size()))));
            case "begin" -> producer.beginTransaction();
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            case "close" -> producer.close();
            default -> throw new IllegalArgumentException("unknown command " + command);
        }
    }

    private void open(List<String> pairs) {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", brokers));
        for (String pair : pairs) {
            String[] parts = pair.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        if (settings.containsKey("transactional.id")) {
            producer.initTransactions();
        }
    }

    private void awaitSent() throws ExecutionException, InterruptedException {
        for (Future<RecordMetadata> result : sent) {
            result.get();
        }
        sent.clear();
    }
}
