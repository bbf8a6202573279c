import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Arguments: the broker, the topic, and a file with a key, a tab and a value on each line. */
public class Send {
    public static void main(String[] args) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "compression.type", "zstd");
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            for (String line : Files.readAllLines(Path.of(args[2]))) {
                String[] parts = line.split("\t");
                producer.send(new ProducerRecord<>(args[1], parts[0], parts[1]));
            }
        }
    }
}
