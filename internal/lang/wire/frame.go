package wire

import "fmt"

// A version covers the frame and the operators' messages inside it. A frame has the least that it needs.
const (
	firstVersion  = 1
	packedVersion = 2
)

// A Frame is the value of one record of the shuffle topic: what one partition
// sends another along one edge of the plan.
//
//	byte  version
//	int   sending partition
//	text  the edge's name
//	text  messages, each a text
//	text  the sender's progress, which holds once the messages are applied; may be empty
type Frame struct {
	Sender   int32
	Edge     string
	Messages string
	Progress string
	// Packed says that some messages have a binary form, which the first version lacked.
	Packed bool
}

// Encode returns the frame's bytes.
func (f Frame) Encode() []byte {
	b := make([]byte, 0, 24+len(f.Edge)+len(f.Messages)+len(f.Progress))
	version := byte(firstVersion)
	if f.Packed {
		version = packedVersion
	}
	b = AppendInt(append(b, version), int64(f.Sender))
	return AppendText(AppendText(AppendText(b, f.Edge), f.Messages), f.Progress)
}

// DecodeFrame is the inverse of Encode. The frame aliases data.
func DecodeFrame(data []byte) (Frame, error) {
	r := NewReader(View(data))
	version := r.Byte()
	if version > packedVersion {
		return Frame{}, fmt.Errorf("it has format version %d, and this edge reads up to %d: upgrade edge", version, packedVersion)
	} else if version == 0 {
		return Frame{}, ErrDamaged
	}
	f := Frame{Sender: int32(r.Int()), Edge: r.Text(), Messages: r.Text(), Progress: r.Text(), Packed: version == packedVersion}
	if r.More() {
		return Frame{}, ErrDamaged
	}
	return f, r.Err()
}
