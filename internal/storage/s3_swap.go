package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"

	"github.com/minio/minio-go/v7"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// writeID is the metadata by which Swap knows its own write.
const writeID = "Mbatch-Write"

func (s *s3Store) Get(ctx context.Context, name string) ([]byte, Version, error) {
	data, info, _, err := s.get(ctx, name, minio.GetObjectOptions{})
	return data, Version(info.ETag), err
}

// get asks again if the body breaks off, which the client's own retries do not cover.
func (s *s3Store) get(ctx context.Context, name string, options minio.GetObjectOptions) (
	data []byte, info minio.ObjectInfo, header http.Header, err error,
) {
	for range requestTries {
		var body io.ReadCloser
		if body, info, header, err = s.core.GetObject(ctx, s.bucket, s.key(name), options); err != nil {
			break
		}
		content := bytes.NewBuffer(make([]byte, 0, max(info.Size, 0)+bytes.MinRead))
		_, err = content.ReadFrom(body)
		if body.Close(); err == nil {
			return content.Bytes(), info, header, nil
		}
	}
	return nil, minio.ObjectInfo{}, nil, s.failure(ctx, "read", name, err)
}

func (s *s3Store) stat(ctx context.Context, name string) (minio.ObjectInfo, error) {
	info, err := s.api.StatObject(ctx, s.bucket, s.key(name), minio.StatObjectOptions{})
	return info, s.failure(ctx, "read", name, err)
}

func (s *s3Store) Swap(ctx context.Context, name string, old Version, data []byte) (Version, error) {
	if err := s.checkLeases(ctx); err != nil {
		return Absent, err
	}
	return s.swap(ctx, name, old, data)
}

func (s *s3Store) swap(ctx context.Context, name string, old Version, data []byte) (Version, error) {
	server, err := s.conditions(ctx, path.Dir(name))
	if err != nil {
		return Absent, err
	}
	if server.matchesMissing && old != Absent {
		if _, err := s.stat(ctx, name); errors.Is(err, fs.ErrNotExist) {
			return Absent, s.failure(ctx, "write", name, ErrConflict)
		} else if err != nil {
			return Absent, err
		}
	}
	id := rand.Text()
	version, err := s.putIf(ctx, name, old, data, id)
	if !errors.Is(err, ErrConflict) {
		return version, err
	}
	// What failed the condition may be this very write, if its answer was lost and the client sent it again.
	switch current, statErr := s.stat(ctx, name); {
	case statErr == nil && current.UserMetadata[writeID] == id:
		return Version(current.ETag), nil
	case statErr != nil && !errors.Is(statErr, fs.ErrNotExist):
		return Absent, statErr
	}
	return Absent, err
}

func (s *s3Store) putIf(ctx context.Context, name string, old Version, data []byte, id string) (Version, error) {
	options := minio.PutObjectOptions{UserMetadata: map[string]string{writeID: id}}
	if old == Absent {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(string(old))
	}
	version, err := s.put(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), options)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.failure(ctx, "write", name, ErrConflict)
	}
	if errors.Is(err, ErrConflict) { // MinIO then hangs up unannounced, and the next write would wait for its retry
		s.transport.CloseIdleConnections()
	}
	return version, err
}

func (s *s3Store) put(ctx context.Context, name string, body *io.SectionReader, options minio.PutObjectOptions) (Version, error) {
	digest, err := digestOf(body)
	if err != nil {
		return Absent, err
	}
	options.DisableContentSha256 = true
	info, err := s.core.PutObject(ctx, s.bucket, s.key(name), body, body.Size(), digest, "", options)
	return Version(info.ETag), s.failure(ctx, "write", name, err)
}

// digestOf returns the Content-MD5 by which the server checks what it got.
func digestOf(body *io.SectionReader) (string, error) {
	hash := md5.New()
	_, err := io.Copy(hash, io.NewSectionReader(body, 0, body.Size()))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)), err
}

// The hidden objects on which a server's conditional writes are tried. The first stays, so that any number
// of processes can try at once.
const (
	probeObject   = ".swap.probe"
	missingObject = ".swap.missing"
)

// conditions is how a bucket that honours conditional writes still differs from Amazon's.
type conditions struct {
	// matchesMissing says that If-Match lets a write pass where there is no object, as in MinIO of early 2025.
	matchesMissing bool
}

// conditions refuses a server that ignores the conditions of a write, since there no commit would be fenced.
func (s *s3Store) conditions(ctx context.Context, folder string) (conditions, error) {
	s.probing.Lock()
	defer s.probing.Unlock()
	if known, ok := s.buckets[s.bucket]; ok {
		return known, nil
	}
	const wrong Version = "00000000000000000000000000000000"
	var err error
	lands := func(name string, old Version) bool {
		if err != nil {
			return false
		}
		if _, err = s.putIf(ctx, path.Join(folder, name), old, nil, "probe"); err == nil {
			return true
		}
		if errors.Is(err, ErrConflict) {
			err = nil
		}
		return false
	}
	if created := lands(probeObject, Absent); created && lands(probeObject, Absent) {
		return conditions{}, s.ignores("If-None-Match")
	}
	if lands(probeObject, wrong) {
		return conditions{}, s.ignores("If-Match")
	}
	found := conditions{matchesMissing: lands(missingObject, wrong)}
	if err == nil {
		err = s.remove(ctx, path.Join(folder, missingObject))
	}
	if err == nil {
		s.buckets[s.bucket] = found
	}
	return found, err
}

func (s *s3Store) ignores(header string) error {
	return fault.Outage("cannot write safely to %s: the server at %s ignores %s on a write", s.Path(""), s.api.EndpointURL().Host, header).
		WithClass("UNSUPPORTED_FEATURE").
		WithHint("Commits rely on conditional writes. Use a server, or a newer version of this one, that has them.")
}
