package peer;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.catalog.Column;

/** Runs a section of queries.sql, from Kafka to Kafka. */
final class Sql {
  /** A topic as a table. Its column event_time is the field that time names, with a watermark so many seconds behind. */
  private record Source(String table, String topic, String time, int grace, String numbers, String texts) {}

  private static final List<Source> SOURCES = List.of(
      new Source("events", "events", "at", 60, "at amount", "key"),
      new Source("person", "person", "dateTime", 4, "id dateTime", "name city state"),
      new Source("auction", "auction", "dateTime", 4, "id dateTime expires seller category", "itemName"),
      new Source("closing", "auction", "expires", 64, "id dateTime expires seller", ""),
      new Source("bid", "bid", "dateTime", 4, "auction bidder price dateTime", "channel url extra"));

  private final String text;
  private final Topics topics;

  private Sql(String text, Topics topics) {
    this.text = text;
    this.topics = topics;
  }

  static JobClient start(String name, Configuration configuration, Topics topics) throws IOException {
    String all = new String(Sql.class.getResourceAsStream("/queries.sql").readAllBytes(), StandardCharsets.UTF_8);
    Matcher section = Pattern.compile("^-- " + name + "(?:, by (.*))?\n((?:.+\n)+)", Pattern.MULTILINE).matcher(all);
    if (!section.find()) {
      throw new IllegalArgumentException("queries.sql has no " + name);
    }
    List<String> key = section.group(1) == null ? List.of() : List.of(section.group(1).split(", "));
    return new Sql(section.group(2), topics).run(configuration, key);
  }

  private JobClient run(Configuration configuration, List<String> key) {
    TableEnvironment flink = StreamTableEnvironment.create(StreamExecutionEnvironment.getExecutionEnvironment(configuration));
    flink.getConfig().addConfiguration(configuration);
    flink.createTemporarySystemFunction("side_entry", new SideEntry(topics.consumer(), topics.named("side")));
    SOURCES.stream().filter(s -> mentions(s.table)).forEach(s -> flink.createTemporaryTable(s.table, source(s)));
    String[] statements = text.split(";\n");
    for (int i = 0; i < statements.length - 1; i++) {
      flink.executeSql(statements[i]);
    }
    Table result = flink.sqlQuery(statements[statements.length - 1]);
    return result.executeInsert(sink(result, key)).getJobClient().orElseThrow();
  }

  private boolean mentions(String word) {
    return !word.isEmpty() && Pattern.compile("\\b" + word + "\\b").matcher(text).find();
  }

  /** Declares only what the query uses, since the connector decodes every column. */
  private TableDescriptor source(Source s) {
    boolean timed = mentions("event_time");
    Schema.Builder schema = Schema.newBuilder();
    for (String column : s.numbers.split(" ")) {
      if (mentions(column) || timed && column.equals(s.time)) {
        schema.column(column, "BIGINT");
      }
    }
    for (String column : s.texts.split(" ")) {
      if (mentions(column)) {
        schema.column(column, "STRING");
      }
    }
    if (timed) {
      schema.columnByExpression("event_time", "TO_TIMESTAMP_LTZ(`" + s.time + "`, 3)");
      schema.watermark("event_time", "event_time - INTERVAL '" + s.grace + "' SECOND");
    }
    TableDescriptor.Builder table = topic("kafka", s.topic, topics.consumer()).option("scan.startup.mode", "earliest-offset");
    if (s.texts.equals("key")) {
      table.option("key.format", "raw").option("key.fields", "key").option("value.fields-include", "EXCEPT_KEY");
    }
    return table.schema(schema.build()).build();
  }

  /** A result with a key is one whose rows change. As in edge, a row then goes out once a commit. */
  private TableDescriptor sink(Table result, List<String> key) {
    Schema.Builder schema = Schema.newBuilder();
    for (Column column : result.getResolvedSchema().getColumns()) {
      schema.column(column.getName(), key.contains(column.getName()) ? column.getDataType().notNull() : column.getDataType());
    }
    TableDescriptor.Builder table = topic(key.isEmpty() ? "kafka" : "upsert-kafka", "results", topics.producer())
        .option("sink.delivery-guarantee", "exactly-once").option("sink.transactional-id-prefix", topics.job())
        .option("value.json.timestamp-format.standard", "ISO-8601").option("value.json.encode.decimal-as-plain-number", "true");
    if (!key.isEmpty()) {
      schema.primaryKey(key);
      table.option("key.format", "json").option("sink.buffer-flush.max-rows", "1000000").option("sink.buffer-flush.interval", "1min");
    }
    return table.schema(schema.build()).build();
  }

  private TableDescriptor.Builder topic(String connector, String name, Properties client) {
    TableDescriptor.Builder table = TableDescriptor.forConnector(connector).option("topic", topics.named(name)).option("value.format", "json");
    client.forEach((setting, value) -> table.option("properties." + setting, value.toString()));
    return table;
  }
}
