package peer;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.util.Properties;
import java.util.function.BiFunction;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.errors.InvalidStateStoreException;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.QueryableStoreType;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import peer.Formats.Account;
import peer.Formats.Profile;
import peer.Formats.Totals;

/**
 * Runs one pipeline on Kafka Streams, and answers the benchmark's driver over HTTP.
 *
 * <p>Usage: Benchmark PORT PIPELINE SETUP [SETTING=VALUE...]
 */
public final class Benchmark {
  private static final DateTimeFormatter TIME = new DateTimeFormatterBuilder().appendInstant(3).toFormatter();

  private final String pipeline;
  private final Pipelines pipelines;
  private final KafkaStreams streams;

  private Benchmark(String pipeline, boolean inMemory, Properties settings) {
    this.pipeline = pipeline;
    pipelines = new Pipelines(settings.getProperty("application.id"), inMemory);
    streams = new KafkaStreams(pipelines.build(pipeline), settings);
  }

  public static void main(String[] args) throws IOException {
    Properties settings = new Properties();
    settings.load(Benchmark.class.getResourceAsStream("/streams.properties"));
    for (int i = 3; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.put(setting[0], setting[1]);
    }
    new Benchmark(args[1], args[2].equals("memory"), settings).start(Integer.parseInt(args[0]));
  }

  private void start(int port) throws IOException {
    streams.setStateListener((now, before) -> {
      if (now == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    streams.start();

    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
    server.createContext("/readyz", x -> answer(x, streams.state() == KafkaStreams.State.RUNNING ? 200 : 503, ""));
    server.createContext("/updates/", this::awaitUpdates);
    server.createContext("/stop", x -> answer(x, close() ? 200 : 500, ""));
    server.createContext("/gc", x -> answer(x, 200, "" + ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionTime).sum()));
    server.createContext("/stores/results/key/", this::key);
    server.createContext("/stores/results/rows", this::rows);
    server.start();
  }

  /** Closing is the only way to have RocksDB flush. Leaving the group spares the next start a session timeout. */
  private boolean close() {
    return streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP)
        .withTimeout(Duration.ofMinutes(1)));
  }

  /** Answers once there have been as many updates as the path says. */
  private void awaitUpdates(HttpExchange x) throws IOException {
    long wanted = Long.parseLong(lastSegment(x));
    try {
      while (pipelines.updates.sum() < wanted) {
        Thread.sleep(10);
      }
    } catch (InterruptedException e) {
      throw new IOException(e);
    }
    answer(x, 200, "");
  }

  private void key(HttpExchange x) throws IOException {
    try {
      Account a = store(QueryableStoreTypes.<String, Account>keyValueStore()).get(lastSegment(x));
      answer(x, a == null ? 404 : 200, a == null ? "" : "{\"site\":\"" + a.site() + "\",\"amount\":" + a.amount() + "}");
    } catch (InvalidStateStoreException restoring) {
      answer(x, 503, restoring.toString());
    }
  }

  /** Writes the whole store as CSV, under the column names that edge uses. */
  private void rows(HttpExchange x) throws IOException {
    x.sendResponseHeaders(200, 0);
    Writer out = new BufferedWriter(new OutputStreamWriter(x.getResponseBody(), StandardCharsets.UTF_8), 1 << 16);
    switch (pipeline) {
      case "table" -> write(out, "key,site,amount", store(QueryableStoreTypes.<String, Account>keyValueStore()).all(),
          (key, a) -> key + "," + a.site() + "," + a.amount());
      case "large_state" -> write(out, "key,n,total,least,most,url,agent", store(QueryableStoreTypes.<String, Profile>keyValueStore()).all(),
          (key, p) -> key + "," + p.totals().csv() + "," + p.url() + "," + p.agent());
      case "sessions" -> windows(out, store(QueryableStoreTypes.<String, Totals>sessionStore()).fetch(null, null));
      default -> windows(out, store(QueryableStoreTypes.<String, Totals>windowStore()).all());
    }
    out.close(); // not after an exception, or a part would pass for the whole
  }

  private static void windows(Writer out, KeyValueIterator<Windowed<String>, Totals> rows) throws IOException {
    write(out, "key,window_start,window_end,n,total,least,most", rows,
        (key, t) -> key.key() + "," + TIME.format(key.window().startTime()) + "," + TIME.format(key.window().endTime()) + "," + t.csv());
  }

  private static <K, V> void write(Writer out, String header, KeyValueIterator<K, V> rows, BiFunction<K, V, String> line) throws IOException {
    out.write(header + "\n");
    try (rows) {
      while (rows.hasNext()) {
        KeyValue<K, V> row = rows.next();
        out.write(line.apply(row.key, row.value) + "\n");
      }
    }
  }

  private <T> T store(QueryableStoreType<T> type) {
    return streams.store(StoreQueryParameters.fromNameAndType(Pipelines.STORE, type));
  }

  private static String lastSegment(HttpExchange x) {
    String path = x.getRequestURI().getPath();
    return path.substring(path.lastIndexOf('/') + 1);
  }

  private static void answer(HttpExchange x, int status, String text) throws IOException {
    byte[] body = text.getBytes(StandardCharsets.UTF_8);
    try (x) {
      x.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
      x.getResponseBody().write(body);
    }
  }
}
