package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A response takes at most 2^maxResponseBits bytes. A broker sends one batch whole, however little was asked for.
const maxResponseBits = 28

// Buffer holds one response.
type Buffer struct{ data []byte }

// buffers has a pool for each power of two.
var buffers [maxResponseBits + 1]sync.Pool

func newBuffer(size int) *Buffer {
	class := bits.Len(uint(size - 1))
	b, _ := buffers[class].Get().(*Buffer)
	if b == nil {
		b = &Buffer{make([]byte, 1<<class)}
	}
	b.data = b.data[:size]
	return b
}

// Release lets a later response reuse b. A buffer that is never released is just garbage.
func (b *Buffer) Release() { buffers[bits.Len(uint(cap(b.data)-1))].Put(b) }

var correlations atomic.Int32

// rawRequest is a framed request. The Transport's goroutine may still be reading its answer after a cancelled
// call has returned, so the buffer belongs to that goroutine until the exchange succeeds.
type rawRequest struct {
	key         protocol.ApiKey
	correlation int32
	frame       []byte
}

type rawResponse struct {
	key protocol.ApiKey
	*Buffer
}

func (r *rawRequest) ApiKey() protocol.ApiKey  { return r.key } //nolint:revive // kafka-go's name
func (r *rawResponse) ApiKey() protocol.ApiKey { return r.key } //nolint:revive // kafka-go's name

func (r *rawRequest) Required(map[protocol.ApiKey]int16) bool { return true }

func (r *rawRequest) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	if _, err := conn.Write(r.frame); err != nil {
		return nil, err
	}
	var header [8]byte
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(header[:]))) - 4
	if int32(binary.BigEndian.Uint32(header[4:])) != r.correlation {
		return nil, errors.New("its answer does not match the request")
	}
	if size <= 0 || size > 1<<maxResponseBits {
		return nil, fmt.Errorf("its answer claims %d bytes, and the limit is %d", size, 1<<maxResponseBits)
	}
	buffer := newBuffer(size)
	if _, err := io.ReadFull(conn, buffer.data); err != nil {
		return nil, err
	}
	return &rawResponse{r.key, buffer}, nil
}

func (c *Client) exchange(ctx context.Context, l *link, broker string, request kmsg.Request,
) (kmsg.Response, *Buffer, error) {
	raw := &rawRequest{key: protocol.ApiKey(request.Key()), correlation: correlations.Add(1)}
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.settings.ClientID))
	raw.frame = formatter.AppendRequest(nil, request, raw.correlation)
	answer, err := l.transport.RoundTrip(ctx, kafka.TCP(broker), raw)
	if err != nil {
		return nil, nil, err
	}
	buffer := answer.(*rawResponse).Buffer
	body := kbin.Reader{Src: buffer.data}
	if request.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	response := request.ResponseKind()
	if err := response.ReadFrom(body.Src); err != nil {
		return nil, nil, fmt.Errorf("its answer is malformed: %w", err)
	}
	return response, buffer, nil
}
