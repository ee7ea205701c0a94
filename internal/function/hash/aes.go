package hash

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	const decrypting = "bytes, key[, mode[, padding[, aad]]]"
	expr.Register("hash",
		expr.Func("aes_encrypt", "bytes, key[, mode[, padding[, iv[, aad]]]]",
			"The bytes encrypted in the mode 'GCM' (the default), 'CBC' or 'ECB', after their IV, which is random by default.",
			bindEncrypt, expr.MayBeNull),
		expr.Func("aes_decrypt", decrypting, "The bytes that aes_encrypt was given.", bindDecrypt, expr.MayBeNull),
		expr.Func("try_aes_decrypt", decrypting, "aes_decrypt, or NULL where it fails.", expr.Trying(bindDecrypt), expr.MayBeNull),
	)
}

var noBytes = expr.Literal(types.Binary, []byte{})

// aesError is no expr.Problem, whose message would show the key.
func aesError(class, format string, args ...any) error { return fault.Data(class, format, args...) }

// aesKey is the cipher of one key.
type aesKey struct {
	cipher.Block
	gcm cipher.AEAD
}

func newKey(key string) (k aesKey, err error) {
	if k.Block, err = aes.NewCipher([]byte(key)); err != nil {
		return k, aesError("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "an AES key has 16, 24 or 32 bytes, not %d", len(key))
	}
	k.gcm, err = cipher.NewGCM(k.Block)
	return k, err
}

const gcmNonce = 12

// ivSize returns the size of the mode's IV, which also tells the modes apart.
func ivSize(mode, padding string, aad []byte) (int, error) {
	size, usual := gcmNonce, "NONE"
	if strings.EqualFold(mode, "CBC") {
		size, usual = aes.BlockSize, "PKCS"
	} else if strings.EqualFold(mode, "ECB") {
		size, usual = 0, "PKCS"
	}
	if size == gcmNonce && !strings.EqualFold(mode, "GCM") || !strings.EqualFold(padding, usual) && !strings.EqualFold(padding, "DEFAULT") {
		return 0, aesError("UNSUPPORTED_FEATURE.AES_MODE", "AES takes 'GCM' with the padding 'NONE', or 'CBC' or 'ECB' with 'PKCS'")
	} else if size != gcmNonce && len(aad) > 0 {
		return 0, aesError("UNSUPPORTED_FEATURE.AES_MODE_AAD", "only the AES mode 'GCM' takes additional authenticated data")
	}
	return size, nil
}

// crypting makes the loop of both directions. The last argument is the authenticated data.
func crypting(try bool, run func(f *expr.Frame, dst []byte, i int, key aesKey, ivSize int) ([]byte, error)) expr.Loop {
	return func(f *expr.Frame) error {
		keyAt := expr.Remembering(f.Args[1], newKey)
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			key, keyErr := keyAt(i)
			size, err := ivSize(f.Args[2].Text(i), f.Args[3].Text(i), f.Args[len(f.Args)-1].Bytes(i))
			if err = cmp.Or(keyErr, err); err == nil {
				dst, err = run(f, dst, i, key, size)
			}
			if err != nil && try {
				return dst, expr.ErrNull
			}
			return dst, err
		})
	}
}

func bindEncrypt(c *expr.Call) *expr.Expr {
	c.Optional(6, expr.TextLiteral("GCM"), expr.TextLiteral("DEFAULT"), noBytes, noBytes).
		Want(types.Binary, types.Binary, types.String, types.String, types.Binary)
	e := c.Strict(types.Binary, crypting(false, encrypt))
	mode, _ := expr.LiteralValue[string](c.Args[2])
	iv, _ := expr.LiteralValue[[]byte](c.Args[4])
	e.Volatile = e.Op == expr.OpCall && len(iv) == 0 && !strings.EqualFold(mode, "ECB")
	return e
}

func encrypt(f *expr.Frame, dst []byte, i int, key aesKey, size int) ([]byte, error) {
	plain, iv := f.Args[0].Bytes(i), f.Args[4].Bytes(i)
	switch {
	case len(iv) == 0:
		iv = make([]byte, size)
		_, _ = rand.Read(iv) // it never fails
	case size == 0:
		return dst, aesError("UNSUPPORTED_FEATURE.AES_MODE_IV", "the AES mode 'ECB' takes no IV")
	case len(iv) != size:
		return dst, aesError("INVALID_PARAMETER_VALUE.AES_IV_LENGTH", "this AES mode takes an IV of %d bytes, not %d", size, len(iv))
	}
	if dst = append(dst, iv...); size == gcmNonce {
		return key.gcm.Seal(dst, iv, plain, f.Args[5].Bytes(i)), nil
	}
	start, pad := len(dst), aes.BlockSize-len(plain)%aes.BlockSize
	dst = append(append(dst, plain...), bytes.Repeat([]byte{byte(pad)}, pad)...)
	if size > 0 {
		cipher.NewCBCEncrypter(key.Block, iv).CryptBlocks(dst[start:], dst[start:])
	}
	for at := start; size == 0 && at < len(dst); at += aes.BlockSize {
		key.Encrypt(dst[at:], dst[at:])
	}
	return dst, nil
}

func bindDecrypt(c *expr.Call) *expr.Expr {
	c.Optional(5, expr.TextLiteral("GCM"), expr.TextLiteral("DEFAULT"), noBytes).
		Want(types.Binary, types.Binary, types.String, types.String, types.Binary)
	return c.Strict(types.Binary, crypting(c.Try, func(f *expr.Frame, dst []byte, i int, key aesKey, size int) ([]byte, error) {
		dst, ok := key.decrypt(dst, f.Args[0].Bytes(i), f.Args[4].Bytes(i), size)
		if !ok {
			return dst, fault.Data("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "a value is damaged, or was encrypted with another key or mode").
				WithHint("Use try_aes_decrypt to get NULL for such a row.")
		}
		return dst, nil
	}))
}

func (key aesKey) decrypt(dst, sealed, aad []byte, size int) ([]byte, bool) {
	if len(sealed) <= size {
		return dst, len(sealed) == size && size != gcmNonce
	}
	iv, sealed := sealed[:size], sealed[size:]
	if size == gcmNonce {
		dst, err := key.gcm.Open(dst, iv, sealed, aad)
		return dst, err == nil
	} else if len(sealed)%aes.BlockSize != 0 {
		return dst, false
	}
	start := len(dst)
	if dst = append(dst, sealed...); size > 0 {
		cipher.NewCBCDecrypter(key.Block, iv).CryptBlocks(dst[start:], dst[start:])
	}
	for at := start; size == 0 && at < len(dst); at += aes.BlockSize {
		key.Decrypt(dst[at:], dst[at:])
	}
	pad := int(dst[len(dst)-1])
	if pad == 0 || pad > aes.BlockSize || bytes.Count(dst[len(dst)-pad:], []byte{byte(pad)}) != pad {
		return dst, false
	}
	return dst[:len(dst)-pad], true
}
