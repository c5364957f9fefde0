package peer;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.WriteBufferManager;

/** Has all stores share the bytes of the setting rocksdb.memory: half for memtables, and first of the rest for indexes and filters. */
public final class BoundedRocksDb implements RocksDBConfigSetter {
  private static Cache cache;
  private static WriteBufferManager memtables;

  @Override
  public void setConfig(String store, Options options, Map<String, Object> settings) {
    synchronized (BoundedRocksDb.class) {
      if (cache == null) {
        long bytes = Long.parseLong((String) settings.get("rocksdb.memory"));
        cache = new LRUCache(bytes, 0, false, 0.5);
        memtables = new WriteBufferManager(bytes / 2, cache);
      }
    }
    BlockBasedTableConfig tables = (BlockBasedTableConfig) options.tableFormatConfig();
    options.setTableFormatConfig(tables.setBlockCache(cache).setCacheIndexAndFilterBlocks(true).setCacheIndexAndFilterBlocksWithHighPriority(true));
    options.setWriteBufferManager(memtables);
  }

  @Override
  public void close(String store, Options options) {}
}
