package kafkaconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// store is the certificates and keys of some PEM, JKS and PKCS12 files.
type store struct {
	certificates []*x509.Certificate
	keys         []crypto.PrivateKey
}

type passwords struct {
	store, key string
	storeName  string // of the setting
	trustOnly  bool   // keys are skipped, so they need no password
}

var (
	jksMagic       = []byte{0xfe, 0xed, 0xfe, 0xed}
	errKeyPassword = errors.New("the private key can't be decrypted: check ssl.key.password")
)

// add tells the form of content by looking at it. Java too opens either kind of store under either type's name.
func (s *store) add(content []byte, p passwords) error {
	switch {
	case bytes.HasPrefix(content, jksMagic):
		return s.addJKS(content, p)
	case bytes.Contains(content, []byte("-----BEGIN ")):
		return s.addPEM(content, p)
	case s.addCertificate(content) == nil:
		return nil
	}
	return s.addPKCS12(content, p)
}

func (s *store) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		s.certificates = append(s.certificates, certificate)
	}
	return err
}

func (s *store) addJKS(content []byte, p passwords) error {
	jks := keystore.New(keystore.WithOrderedAliases())
	// A truststore's password only guards a checksum at its end, and Java lets it be left out.
	if err := jks.Load(bytes.NewReader(content), []byte(p.store)); err != nil && (p.store != "" || !p.trustOnly || len(jks.Aliases()) == 0) {
		return fmt.Errorf("the JKS store is damaged, or %s is wrong", p.storeName)
	}
	for _, alias := range jks.Aliases() {
		chain, _ := jks.GetPrivateKeyEntryCertificateChain(alias) // An entry is of one kind or the other.
		if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			chain = append(chain, entry.Certificate)
		}
		for _, certificate := range chain {
			// A copy of Java's cacerts has old roots that Go refuses, and needs none of.
			if err := s.addCertificate(certificate.Content); err != nil && !p.trustOnly {
				return err
			}
		}
		if p.trustOnly || !jks.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := jks.GetPrivateKeyEntry(alias, []byte(cmp.Or(p.key, p.store)))
		if err != nil {
			return errKeyPassword
		}
		if err := s.addKey(entry.PrivateKey); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) addPKCS12(content []byte, p passwords) error {
	if trusted, err := pkcs12.DecodeTrustStore(content, p.store); err == nil {
		s.certificates = append(s.certificates, trusted...)
		return nil
	}
	key, first, others, err := pkcs12.DecodeChain(content, cmp.Or(p.store, p.key))
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return fmt.Errorf("the PKCS12 store doesn't open: check %s", p.storeName)
	} else if err != nil {
		return fmt.Errorf("it is not PEM, JKS or a PKCS12 store that edge can read (%w): export it as PEM", err)
	}
	s.certificates, s.keys = append(append(s.certificates, first), others...), append(s.keys, key)
	return nil
}

// pemBlock matches a block even after a properties file has joined its lines.
var pemBlock = regexp.MustCompile(`(?s)(-----BEGIN [A-Z0-9 ]+-----)\s*(.*?)\s*(-----END [A-Z0-9 ]+-----)`)

func (s *store) addPEM(content []byte, p passwords) error {
	blocks := pemBlock.FindAllSubmatch(bytes.ReplaceAll(content, []byte(`\n`), []byte("\n")), -1)
	if blocks == nil {
		return errors.New("it holds no whole PEM block")
	}
	for _, parts := range blocks {
		block, _ := pem.Decode(bytes.Join(parts[1:], []byte("\n")))
		var err error
		switch {
		case block == nil:
			err = errors.New("a PEM block is damaged")
		case block.Type == "CERTIFICATE":
			if err = s.addCertificate(block.Bytes); p.trustOnly {
				err = nil // as for JKS
			}
		case !p.trustOnly && bytes.Contains(parts[1], []byte("PRIVATE KEY")):
			err = s.addPEMKey(block, []byte(p.key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *store) addPEMKey(block *pem.Block, password []byte) error {
	switch {
	case block.Type == "ENCRYPTED PRIVATE KEY":
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, password)
		if err != nil {
			return fmt.Errorf("%w, and that the key is encrypted with PBES2, as by `openssl pkcs8 -topk8 -v2 aes256`", errKeyPassword)
		}
		s.keys = append(s.keys, key)
		return nil
	case block.Headers["DEK-Info"] != "":
		der, err := x509.DecryptPEMBlock(block, password) //nolint:staticcheck // librdkafka's own script makes such keys.
		if err != nil || s.addKey(der) != nil {
			return errKeyPassword
		}
		return nil
	}
	return s.addKey(block.Bytes)
}

func (s *store) addKey(der []byte) error {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		s.keys = append(s.keys, key)
	} else if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		s.keys = append(s.keys, key)
	} else if key, err := x509.ParseECPrivateKey(der); err == nil {
		s.keys = append(s.keys, key)
	} else {
		return errors.New("the private key is not RSA, ECDSA or Ed25519")
	}
	return nil
}

// identity pairs a key with its certificate and that one's issuers. A keystore
// often holds its CA too, in any order.
func (s *store) identity() (tls.Certificate, error) {
	for _, key := range s.keys {
		signer, ok := key.(crypto.Signer)
		at := slices.IndexFunc(s.certificates, func(c *x509.Certificate) bool {
			public, comparable := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
			return ok && comparable && public.Equal(signer.Public())
		})
		if at < 0 {
			continue
		}
		identity, rest := tls.Certificate{PrivateKey: key, Leaf: s.certificates[at]}, slices.Clone(s.certificates)
		for at >= 0 {
			link := rest[at]
			identity.Certificate, rest = append(identity.Certificate, link.Raw), slices.DeleteFunc(rest, link.Equal)
			at = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
		}
		return identity, nil
	}
	return tls.Certificate{}, errors.New("a client certificate needs a private key and the certificate that goes with it: give ssl.keystore.location, or both ssl.certificate.location and ssl.key.location")
}
