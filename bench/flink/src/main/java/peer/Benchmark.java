package peer;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.core.execution.JobClient;

/**
 * Runs one job after another on Flink, as the benchmark's driver asks over HTTP. They share a JVM, which so stays warm.
 *
 * <p>Usage: Benchmark PORT
 */
public final class Benchmark {
  private JobClient running;
  private CompletableFuture<JobExecutionResult> ended;
  private volatile boolean stopping;

  public static void main(String[] args) throws IOException {
    Benchmark benchmark = new Benchmark();
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])), 0);
    server.createContext("/start", x -> answer(x, () -> benchmark.start(parameters(x))));
    server.createContext("/updates/", x -> answer(x, () -> Progress.await(Long.parseLong(x.getRequestURI().getPath().split("/")[2]))));
    server.createContext("/stop", x -> answer(x, benchmark::stop));
    server.createContext("/gc", x -> answer(x, () -> ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionTime).sum()));
    server.start();
  }

  /** Parameters with a dot in their name are Flink's settings. */
  private Object start(Map<String, String> parameters) throws Exception {
    Properties settings = new Properties();
    settings.load(Benchmark.class.getResourceAsStream("/flink.properties"));
    parameters.forEach((name, value) -> {
      if (name.contains(".")) {
        settings.put(name, value);
      }
    });
    Configuration configuration = ConfigurationUtils.createConfiguration(settings);
    Topics topics = new Topics(parameters.get("job"), parameters.get("brokers"));
    running = parameters.get("setup").equals("datastream")
        ? Keyed.start(configuration, topics)
        : Sql.start(parameters.get("pipeline"), configuration, topics);
    stopping = false;
    ended = running.getJobExecutionResult().whenComplete((result, failure) -> {
      if (!stopping) {
        die(failure);
      }
    });
    return running.getJobID();
  }

  private Object stop() {
    stopping = true;
    running.cancel();
    ended.exceptionally(cancelled -> null).join();
    Progress.forget();
    System.gc(); // The next job shall not pay for this one's garbage.
    return "";
  }

  private static Map<String, String> parameters(HttpExchange x) {
    Map<String, String> parameters = new HashMap<>();
    for (String pair : x.getRequestURI().getQuery().split("&")) {
      String[] parts = pair.split("=", 2);
      parameters.put(parts[0], parts[1]);
    }
    return parameters;
  }

  private static void answer(HttpExchange x, Callable<Object> work) {
    try (x) {
      byte[] body = work.call().toString().getBytes(StandardCharsets.UTF_8);
      x.sendResponseHeaders(200, 0);
      x.getResponseBody().write(body);
    } catch (Throwable failure) {
      die(failure);
    }
  }

  /** The driver notices that the process is gone, whatever it is waiting for. */
  private static void die(Throwable failure) {
    new IllegalStateException("the job has ended", failure).printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
