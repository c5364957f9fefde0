package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The benchmark's values: JSON by Jackson's streaming API at the ends, fixed binary in between. */
final class Formats {
  private Formats() {}

  record Event(long at, long amount, String site, String url, String agent) {}

  record Account(long amount, String site) {}

  record Joined(long amount, Account account) {}

  record Totals(long n, long total, long least, long most) {
    static final Totals NONE = new Totals(0, 0, Long.MAX_VALUE, Long.MIN_VALUE);

    Totals add(long amount) {
      return new Totals(n + 1, total + amount, Math.min(least, amount), Math.max(most, amount));
    }

    Totals merge(Totals o) {
      return new Totals(n + o.n, total + o.total, Math.min(least, o.least), Math.max(most, o.most));
    }

    ByteBuffer write(ByteBuffer b) {
      return b.putLong(n).putLong(total).putLong(least).putLong(most);
    }

    static Totals read(ByteBuffer b) {
      return new Totals(b.getLong(), b.getLong(), b.getLong(), b.getLong());
    }

    String csv() {
      return n + "," + total + "," + least + "," + most;
    }
  }

  /** Totals, and two fields of the latest event. */
  record Profile(Totals totals, long at, String url, String agent) {
    static final Profile NONE = new Profile(Totals.NONE, Long.MIN_VALUE, "", "");

    Profile add(Event e) {
      Totals sum = totals.add(e.amount);
      return e.at >= at ? new Profile(sum, e.at, e.url, e.agent) : new Profile(sum, at, url, agent);
    }
  }

  /** The text fields that a topology reads. No string is built for the others. */
  enum Texts { NONE, SITE, URL_AND_AGENT }

  private static final JsonFactory JSON = new JsonFactory();

  static final Serde<Totals> TOTALS = serde(t -> t.write(ByteBuffer.allocate(32)).array(), bytes -> Totals.read(ByteBuffer.wrap(bytes)));

  static final Serde<Profile> PROFILE = serde(
      p -> {
        byte[] url = p.url.getBytes(StandardCharsets.UTF_8);
        byte[] agent = p.agent.getBytes(StandardCharsets.UTF_8);
        return p.totals.write(ByteBuffer.allocate(42 + url.length + agent.length))
            .putLong(p.at).putShort((short) url.length).put(url).put(agent).array();
      },
      bytes -> {
        ByteBuffer b = ByteBuffer.wrap(bytes);
        int url = b.getShort(40);
        return new Profile(Totals.read(b), b.getLong(), new String(bytes, 42, url, StandardCharsets.UTF_8),
            new String(bytes, 42 + url, bytes.length - 42 - url, StandardCharsets.UTF_8));
      });

  static final Serde<Account> ACCOUNT = serde(
      a -> {
        byte[] site = a.site.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(8 + site.length).putLong(a.amount).put(site).array();
      },
      b -> new Account(ByteBuffer.wrap(b).getLong(), new String(b, 8, b.length - 8, StandardCharsets.UTF_8)));

  static final Serde<Joined> JOINED = serde(Formats::write, null);

  static Serde<Event> events(Texts texts) {
    return serde(null, json -> read(json, texts));
  }

  private static Event read(byte[] json, Texts texts) {
    long at = 0;
    long amount = 0;
    String site = null;
    String url = null;
    String agent = null;
    try (JsonParser p = JSON.createParser(json)) {
      p.nextToken();
      for (String name; (name = p.nextFieldName()) != null; ) {
        p.nextToken();
        switch (name) {
          case "at" -> at = p.getLongValue();
          case "amount" -> amount = p.getLongValue();
          case "site" -> site = texts == Texts.SITE ? p.getText() : null;
          case "url" -> url = texts == Texts.URL_AND_AGENT ? p.getText() : null;
          case "agent" -> agent = texts == Texts.URL_AND_AGENT ? p.getText() : null;
          default -> p.skipChildren();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new Event(at, amount, site, url, agent);
  }

  private static byte[] write(Joined joined) {
    ByteArrayOutputStream out = new ByteArrayOutputStream(64);
    try (JsonGenerator g = JSON.createGenerator(out)) {
      g.writeStartObject();
      g.writeNumberField("amount", joined.amount);
      g.writeStringField("site", joined.account.site);
      g.writeNumberField("limit", joined.account.amount);
      g.writeEndObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return out.toByteArray();
  }

  /** A direction that no topology takes may be null. */
  private static <T> Serde<T> serde(Function<T, byte[]> write, Function<byte[], T> read) {
    return Serdes.serdeFrom(
        (topic, value) -> value == null ? null : write.apply(value),
        (topic, bytes) -> bytes == null ? null : read.apply(bytes));
  }
}
