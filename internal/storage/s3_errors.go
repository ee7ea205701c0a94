package storage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// statusClientGone is what MinIO and nginx answer to a request that they have stopped waiting for.
const statusClientGone = 499

var errCutShort = errors.New("the server's answer was cut short")

// passing is an error that is also fault.ErrUnavailable.
type passing struct{ error }

func (p passing) Unwrap() []error { return []error{p.error, fault.ErrUnavailable} }

// failure names the file, says whether the error may pass, and gives the remedy where that is known.
func (s *s3Store) failure(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	hint := ""
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if known := fault.As(err); known != nil {
		err, hint = known.Unwrap(), known.Hint
	} else if answer, answered := errors.AsType[minio.ErrorResponse](err); answered {
		hint, err = explainAnswer(answer)
	} else {
		hint, err = explainSilence(err, s.api.EndpointURL().Host)
	}
	outage := fault.Outage("cannot %s %s: %w", verb, s.Path(name), err).WithClass("FAILED_STORAGE")
	outage.Hint = hint
	return outage
}

func explainAnswer(answer minio.ErrorResponse) (hint string, err error) {
	err = fmt.Errorf("%s: %s", answer.Code, answer.Message)
	switch answer.Code {
	case minio.NoSuchKey:
		return "", fs.ErrNotExist
	case minio.PreconditionFailed:
		return "", ErrConflict
	case minio.NoSuchBucket:
		return "Check its name, or create it.", errors.New("there is no such bucket")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken":
		return "Check the AWS credentials.", err
	case minio.AccessDenied:
		return "Check the AWS credentials, and that they may list the bucket and get, put and delete its objects.", err
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed, minio.InvalidRegion:
		return "Set AWS_REGION to the bucket's region.", err
	case "RequestTimeout", "ExpiredToken", "BadDigest", "IncompleteBody", minio.NoSuchUpload:
		return "", passing{err}
	}
	switch status := answer.StatusCode; {
	case status == http.StatusMovedPermanently:
		return "Set AWS_REGION to the bucket's region.", err
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status == statusClientGone,
		status >= 500 && status != http.StatusNotImplemented:
		return "", passing{err}
	}
	return "", err
}

// explainSilence is for a request that got no answer.
func explainSilence(err error, host string) (hint string, cause error) {
	_, network := errors.AsType[net.Error](err)
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "Set AWS_CA_BUNDLE to a file with the certificate of the server's authority.", err
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain || errors.Is(err, http.ErrSchemeMismatch) {
		return "For a server without TLS, start AWS_ENDPOINT_URL with http://.", err
	}
	if network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, errCutShort) {
		// The chain stays out: a caller would take io.EOF in it for the end of the file.
		return "Check that " + host + " can be reached.", passing{errors.New(err.Error())}
	}
	return "", err
}
