package peer;

import java.util.Properties;

/** A job's topics, and how its clients reach them. */
record Topics(String job, String brokers) {
  String named(String name) {
    return job + "-" + name;
  }

  Properties consumer() {
    return client("isolation.level", "read_committed", "max.poll.records", "5000", "receive.buffer.bytes", "-1");
  }

  Properties producer() {
    return client("compression.type", "snappy", "batch.size", "262144", "linger.ms", "100", "transaction.timeout.ms", "600000");
  }

  private Properties client(String... settings) {
    Properties properties = new Properties();
    properties.put("bootstrap.servers", brokers);
    properties.put("enable.metrics.push", "false");
    for (int i = 0; i < settings.length; i += 2) {
      properties.put(settings[i], settings[i + 1]);
    }
    return properties;
  }
}
