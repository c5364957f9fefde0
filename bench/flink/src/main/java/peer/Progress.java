package peer;

import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** Tells from Flink's metrics how far the job has come. The consumer group would say so up to ten seconds late. */
public final class Progress implements MetricReporterFactory, MetricReporter {
  private static final String READ = "numRecordsIn";
  private static final String BEGUN = "totalNumberOfCheckpoints";
  private static final String COMPLETED = "numberOfCompletedCheckpoints";
  private static final String FAILED = "numberOfFailedCheckpoints";
  private static final Map<Metric, String> NAMES = new ConcurrentHashMap<>();

  /** Returns once a checkpoint holds so many records. */
  static long await(long records) throws InterruptedException {
    while (sum(READ) < records) {
      Thread.sleep(50);
    }
    for (long earlier = sum(BEGUN); sum(COMPLETED) + sum(FAILED) <= earlier; ) {
      Thread.sleep(50);
    }
    if (sum(READ) != records) {
      throw new IllegalStateException("the sources have read " + sum(READ) + " records, not " + records);
    }
    return records;
  }

  private static long sum(String name) {
    return NAMES.entrySet().stream().filter(e -> e.getValue().equals(name))
        .mapToLong(e -> e.getKey() instanceof Counter c ? c.getCount() : ((Number) ((Gauge<?>) e.getKey()).getValue()).longValue()).sum();
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    boolean source = group.getAllVariables().getOrDefault("<operator_name>", "").startsWith("Source: ");
    if (name.equals(READ) && source || name.equals(BEGUN) || name.equals(COMPLETED) || name.equals(FAILED)) {
      NAMES.put(metric, name);
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {
    NAMES.remove(metric);
  }

  /** A job's metrics may outlive it by a moment. */
  static void forget() {
    NAMES.clear();
  }

  @Override
  public MetricReporter createMetricReporter(Properties settings) {
    return this;
  }

  @Override
  public void open(MetricConfig settings) {}

  @Override
  public void close() {}
}
