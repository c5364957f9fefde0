package kafkaconfig

import (
	"cmp"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// compressionOf reads the codec under its name in Kafka Streams, Java's producer or librdkafka.
func compressionOf(s *settings) (kgo.CompressionCodec, error) {
	switch strings.ToLower(cmp.Or(s.get("producer.compression.type"), s.get("compression.type"), s.get("compression.codec"))) {
	case "", "snappy":
		return kgo.SnappyCompression(), nil
	case "none":
		return kgo.NoCompression(), nil
	case "gzip":
		return kgo.GzipCompression(), nil
	case "lz4":
		return kgo.Lz4Compression(), nil
	case "zstd":
		return kgo.ZstdCompression(), nil
	}
	return kgo.CompressionCodec{}, errors.New("the Kafka setting compression.type must be none, gzip, snappy, lz4 or zstd")
}
