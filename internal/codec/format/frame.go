package format

import (
	"encoding/binary"
	"errors"
)

// The schema registry's frame is a zero byte and a schema's id in four bytes,
// big-endian. For Protobuf, the path of indexes to a message follows.
const frameSize = 5

// unframe splits a record that starts as a framed one does. Ids start at 1.
func unframe(data []byte) (id int32, body []byte, ok bool) {
	if len(data) < frameSize || data[0] != 0 {
		return 0, nil, false
	}
	id = int32(binary.BigEndian.Uint32(data[1:]))
	return id, data[frameSize:], id > 0
}

// newFrame returns the start of each record. Only Protobuf has indexes.
func newFrame(id int32, indexes []int) []byte {
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
	switch {
	case indexes == nil:
		return frame
	case len(indexes) == 1 && indexes[0] == 0:
		return append(frame, 0)
	}
	frame = binary.AppendVarint(frame, int64(len(indexes)))
	for _, i := range indexes {
		frame = binary.AppendVarint(frame, int64(i))
	}
	return frame
}

var errIndexes = errors.New("the frame lacks the message indexes that Protobuf needs")

// cutIndexes appends the indexes at the start of body to dst.
func cutIndexes(dst []int, body []byte) (indexes []int, rest []byte, err error) {
	const deepest = 32
	count, size := binary.Varint(body)
	if size <= 0 || count < 0 || count > deepest {
		return nil, nil, errIndexes
	}
	body = body[size:]
	if count == 0 {
		return append(dst, 0), body, nil
	}
	for range count {
		i, size := binary.Varint(body)
		if size <= 0 || i < 0 || i != int64(int32(i)) {
			return nil, nil, errIndexes
		}
		dst, body = append(dst, int(i)), body[size:]
	}
	return dst, body, nil
}
