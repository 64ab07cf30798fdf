import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * The drivers' text form of a record: TIMESTAMP KEY VALUE, then NAME VALUE for each header.
 * Bytes are an x and their hex digits, or the word null.
 */
final class Lines {
    private Lines() {
    }

    static ProducerRecord<byte[], byte[]> parse(String topic, List<String> words) {
        var record = new ProducerRecord<>(topic, null, Long.valueOf(words.get(0)), bytes(words.get(1)), bytes(words.get(2)));
        for (int i = 3; i < words.size(); i += 2) {
            record.headers().add(new String(bytes(words.get(i)), UTF_8), bytes(words.get(i + 1)));
        }
        return record;
    }

    static String format(ConsumerRecord<byte[], byte[]> record) {
        var words = new ArrayList<>(List.of(Long.toString(record.timestamp()), word(record.key()), word(record.value())));
        for (Header header : record.headers()) {
            words.add(word(header.key().getBytes(UTF_8)));
            words.add(word(header.value()));
        }
        return String.join(" ", words);
    }

    private static byte[] bytes(String word) {
        return "null".equals(word) ? null : HexFormat.of().parseHex(word.substring(1));
    }

    private static String word(byte[] bytes) {
        return bytes == null ? "null" : "x" + HexFormat.of().formatHex(bytes);
    }
}
