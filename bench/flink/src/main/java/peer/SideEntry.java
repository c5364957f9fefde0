package peer;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Looks a key up in q13's fixed table, held in memory. A topic can't be a lookup table, and a join would store every bid. */
public final class SideEntry extends ScalarFunction {
  private final Properties client;
  private final String topic;
  private transient Map<Long, String> entries;

  SideEntry(Properties client, String topic) {
    this.client = client;
    this.topic = topic;
  }

  public String eval(Long key) throws IOException {
    if (entries == null) {
      load();
    }
    return entries.get(key);
  }

  private void load() throws IOException {
    entries = new HashMap<>();
    ObjectMapper json = new ObjectMapper();
    try (var consumer = new KafkaConsumer<>(client, new StringDeserializer(), new StringDeserializer())) {
      List<TopicPartition> partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          JsonNode row = json.readTree(record.value());
          entries.put(row.get("key").asLong(), row.get("value").asText());
        }
      }
    }
  }
}
