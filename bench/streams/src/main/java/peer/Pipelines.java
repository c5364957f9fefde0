package peer;

import java.time.Duration;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.DslStoreSuppliers;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;
import peer.Formats.Account;
import peer.Formats.Event;
import peer.Formats.Joined;
import peer.Formats.Profile;
import peer.Formats.Texts;
import peer.Formats.Totals;

/** The twins of the files in bench/pipelines. */
final class Pipelines {
  static final String STORE = "results";
  private static final Duration MINUTE = Duration.ofMinutes(1);
  private static final Duration HOUR = Duration.ofHours(1);

  /** Counts each update of a row and each joined record, so that the driver can tell when a span is done. */
  final LongAdder updates = new LongAdder();

  private final StreamsBuilder builder = new StreamsBuilder();
  private final String job;
  private final DslStoreSuppliers stores;

  Pipelines(String job, boolean inMemory) {
    this.job = job;
    stores = inMemory ? BuiltInDslStoreSuppliers.IN_MEMORY : BuiltInDslStoreSuppliers.ROCKS_DB;
  }

  Topology build(String name) {
    switch (name) {
      case "keyed" -> windows(byKey(), TimeWindows.ofSizeAndGrace(MINUTE, MINUTE));
      case "regroup" -> windows(bySite(), TimeWindows.ofSizeAndGrace(MINUTE, HOUR));
      case "hopping" -> windows(byKey(), TimeWindows.ofSizeAndGrace(HOUR, MINUTE).advanceBy(MINUTE));
      case "sessions" -> byKey()
          .windowedBy(SessionWindows.ofInactivityGapAndGrace(MINUTE, MINUTE))
          .aggregate(() -> Totals.NONE, this::add, (key, a, b) -> a.merge(b), this.<SessionStore<Bytes, byte[]>>windowStore());
      case "large_state" -> read("events", Texts.URL_AND_AGENT)
          .peek((key, event) -> updates.increment())
          .groupByKey()
          .aggregate(() -> Profile.NONE, (key, event, profile) -> profile.add(event), store(Formats.PROFILE));
      case "table" -> accounts();
      case "join" -> read("events", Texts.NONE)
          .join(accounts(), (event, account) -> new Joined(event.amount(), account))
          .peek((key, joined) -> updates.increment())
          .to(job + "-results", Produced.with(Serdes.String(), Formats.JOINED));
      default -> throw new IllegalArgumentException("there is no pipeline " + name);
    }
    return builder.build();
  }

  private KStream<String, Event> read(String topic, Texts texts) {
    return builder.stream(job + "-" + topic, Consumed.with(Serdes.String(), Formats.events(texts))
        .withTimestampExtractor((record, previous) -> ((Event) record.value()).at()));
  }

  private KGroupedStream<String, Long> byKey() {
    return read("events", Texts.NONE).mapValues(Event::amount).groupByKey(Grouped.with(Serdes.String(), Serdes.Long()));
  }

  /** Only the amount crosses the repartition topic. */
  private KGroupedStream<String, Long> bySite() {
    return read("events", Texts.SITE)
        .map((key, event) -> KeyValue.pair(event.site(), event.amount()))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.Long()));
  }

  private KTable<String, Account> accounts() {
    return read("rows", Texts.SITE)
        .mapValues(row -> new Account(row.amount(), row.site()))
        .peek((key, account) -> updates.increment())
        .toTable(this.<Account, KeyValueStore<Bytes, byte[]>>store(Formats.ACCOUNT));
  }

  private void windows(KGroupedStream<String, Long> amounts, TimeWindows windows) {
    amounts.windowedBy(windows).aggregate(() -> Totals.NONE, this::add, this.<WindowStore<Bytes, byte[]>>windowStore());
  }

  private Totals add(String key, Long amount, Totals totals) {
    updates.increment();
    return totals.add(amount);
  }

  /** Keeps every window, as edge's files do. A long retention also means a single RocksDB segment. */
  private <S extends StateStore> Materialized<String, Totals, S> windowStore() {
    return this.<Totals, S>store(Formats.TOTALS).withRetention(Duration.ofDays(30));
  }

  private <V, S extends StateStore> Materialized<String, V, S> store(Serde<V> values) {
    return Materialized.<String, V, S>as(STORE).withStoreType(stores).withKeySerde(Serdes.String()).withValueSerde(values);
  }
}
