package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** bench/pipelines/keyed.yaml in the DataStream API. An event is its key, time and amount. */
final class Keyed {
  private static final Duration MINUTE = Duration.ofMinutes(1);

  private Keyed() {}

  static JobClient start(Configuration configuration, Topics topics) throws Exception {
    var source = KafkaSource.<Tuple3<String, Long, Long>>builder()
        .setProperties(topics.consumer()).setTopics(topics.named("events")).setDeserializer(new Parse()).build();
    var watermarks = WatermarkStrategy.<Tuple3<String, Long, Long>>forBoundedOutOfOrderness(MINUTE)
        .withTimestampAssigner((event, kafkaTime) -> event.f1);
    var sink = KafkaSink.<String>builder()
        .setKafkaProducerConfig(topics.producer())
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(topics.job())
        .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
            .setTopic(topics.named("results")).setValueSerializationSchema(new SimpleStringSchema()).build())
        .build();

    var flink = StreamExecutionEnvironment.getExecutionEnvironment(configuration);
    flink.fromSource(source, watermarks, "events")
        .keyBy(event -> event.f0, Types.STRING)
        .window(TumblingEventTimeWindows.of(MINUTE))
        .aggregate(new Totals(), new Show())
        .sinkTo(sink);
    return flink.executeAsync();
  }

  static final class Parse implements KafkaRecordDeserializationSchema<Tuple3<String, Long, Long>> {
    private static final JsonFactory JSON = new JsonFactory();

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple3<String, Long, Long>> out) throws IOException {
      long at = 0;
      long amount = 0;
      try (JsonParser p = JSON.createParser(record.value())) {
        p.nextToken();
        for (String name; (name = p.nextFieldName()) != null; ) {
          p.nextToken();
          switch (name) {
            case "at" -> at = p.getLongValue();
            case "amount" -> amount = p.getLongValue();
            default -> p.skipChildren();
          }
        }
      }
      out.collect(Tuple3.of(new String(record.key(), StandardCharsets.UTF_8), at, amount));
    }

    @Override
    public TypeInformation<Tuple3<String, Long, Long>> getProducedType() {
      return Types.TUPLE(Types.STRING, Types.LONG, Types.LONG);
    }
  }

  /** The count, sum, minimum and maximum, changed in place. */
  static final class Totals implements AggregateFunction<Tuple3<String, Long, Long>, long[], long[]> {
    @Override
    public long[] createAccumulator() {
      return new long[] {0, 0, Long.MAX_VALUE, Long.MIN_VALUE};
    }

    @Override
    public long[] add(Tuple3<String, Long, Long> event, long[] t) {
      t[0]++;
      t[1] += event.f2;
      t[2] = Math.min(t[2], event.f2);
      t[3] = Math.max(t[3], event.f2);
      return t;
    }

    @Override
    public long[] getResult(long[] t) {
      return t;
    }

    @Override
    public long[] merge(long[] a, long[] b) {
      throw new UnsupportedOperationException("tumbling windows don't merge");
    }
  }

  static final class Show implements WindowFunction<long[], String, String, TimeWindow> {
    @Override
    public void apply(String key, TimeWindow window, Iterable<long[]> totals, Collector<String> out) {
      long[] t = totals.iterator().next();
      out.collect("{\"key\":\"" + key + "\",\"window_start\":\"" + Instant.ofEpochMilli(window.getStart())
          + "\",\"window_end\":\"" + Instant.ofEpochMilli(window.getEnd())
          + "\",\"n\":" + t[0] + ",\"total\":" + t[1] + ",\"least\":" + t[2] + ",\"most\":" + t[3] + "}");
    }
  }
}
