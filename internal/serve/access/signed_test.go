package access

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const secret = "0123456789abcdef0123456789abcdef"

// signed returns a request with a token of the given claims, in which SOON is a time to come.
func signed(t *testing.T, method jwt.SigningMethod, key any, kid, claims string) *http.Request {
	d := json.NewDecoder(strings.NewReader(strings.ReplaceAll(claims, "SOON", fmt.Sprint(time.Now().Add(time.Hour).Unix()))))
	d.UseNumber()
	var parsed jwt.MapClaims
	check(t, d.Decode(&parsed))
	token := jwt.NewWithClaims(method, parsed)
	token.Header["kid"] = kid
	text, err := token.SignedString(key)
	check(t, err)
	return request("edge", "Authorization", "Bearer "+text)
}

func TestClaims(t *testing.T) {
	g, err := New(Config{JWTSecret: secret + "\n"}, nil)
	check(t, err)
	for claims, want := range map[string]any{
		`"exp":SOON,"stores":["a"],"key":"k"`:                    &Keys{Key: "k"},
		`"exp":SOON,"stores":["a"],"key":9007199254740993`:       &Keys{Key: "9007199254740993"},
		`"exp":SOON,"stores":["a*"],"parts":["k",7]`:             &Keys{Parts: []string{"k", "7"}},
		`"exp":SOON,"stores":["a"],"all_keys":true,"admin":true`: (*Keys)(nil),
		`"exp":SOON,"stores":["*"],"key":"k","all_keys":false`:   &Keys{Key: "k"},

		`"stores":["a"],"key":"k"`:                            "needs `exp`",
		`"exp":1,"stores":["a"],"key":"k"`:                    "expired",
		`"exp":SOON,"nbf":SOON,"stores":["a"],"key":"k"`:      "not valid yet",
		`"exp":SOON,"key":"k"`:                                `"stores"`,
		`"exp":SOON,"stores":"a","key":"k"`:                   `"stores"`,
		`"exp":SOON,"stores":["a"]`:                           "exactly one",
		`"exp":SOON,"stores":["a"],"keys":["k"]`:              "exactly one",
		`"exp":SOON,"stores":["a"],"key":"k","parts":["k"]`:   "exactly one",
		`"exp":SOON,"stores":["a"],"key":"k","all_keys":true`: "exactly one",
		`"exp":SOON,"stores":["a"],"key":null`:                "neither text",
		`"exp":SOON,"stores":["a"],"parts":[]`:                "not a list",
		`"exp":SOON,"stores":["a"],"parts":"k"`:               "not a list",
		`"exp":SOON,"stores":["a"],"parts":[null]`:            "not a list",
		`"exp":SOON,"stores":["a"],"parts":["[\"x\",\"y\"]"]`: "itself a composite",
	} {
		rights, err := g.User(signed(t, jwt.SigningMethodHS256, []byte(secret), "", "{"+claims+"}"), "")
		if words, refused := want.(string); refused {
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want %s", claims, err, words)
			}
		} else if err != nil || !reflect.DeepEqual(rights.Keys(), want) || !rights.Reads("a") || rights.Admin() || rights.Writes("a") || rights.ReadsAll() {
			t.Errorf("%s: got %+v, %v", claims, rights, err)
		}
	}
}

func TestSignatures(t *testing.T) {
	keyOf := func(seed string) ed25519.PrivateKey { return ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, 32))) }
	public := func(seed string) []byte { return keyOf(seed).Public().(ed25519.PublicKey) }
	var listed atomic.Value
	listed.Store("1")
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		kid := listed.Load().(string)
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, kid, base64.RawURLEncoding.EncodeToString(public(kid)))
	}))
	defer issuer.Close()
	g, err := New(Config{Token: "admin", JWKSURL: issuer.URL, JWTAudience: "edge"}, nil)
	check(t, err)
	const claims = `{"exp":SOON,"aud":"edge","stores":["a"],"key":"k"}`
	expect := func(what string, accepted bool, r *http.Request) {
		t.Helper()
		if _, err := g.User(r, ""); (err == nil) != accepted {
			t.Errorf("%s: %v", what, err)
		}
	}
	expect("a listed key", true, signed(t, jwt.SigningMethodEdDSA, keyOf("1"), "1", claims))
	expect("another key", false, signed(t, jwt.SigningMethodEdDSA, keyOf("2"), "1", claims))
	expect("another audience", false, signed(t, jwt.SigningMethodEdDSA, keyOf("1"), "1", strings.Replace(claims, "edge", "mail", 1)))
	expect("no signature", false, signed(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "1", claims))
	expect("the public key as a secret", false, signed(t, jwt.SigningMethodHS256, public("1"), "1", claims))
	expect("a plain token", true, request("edge", "X-Api-Key", "admin"))
	listed.Store("2")
	expect("a new key", true, signed(t, jwt.SigningMethodEdDSA, keyOf("2"), "2", claims))
	expect("a withdrawn key", false, signed(t, jwt.SigningMethodEdDSA, keyOf("1"), "1", claims))

	g, err = New(Config{JWTSecret: secret}, nil)
	check(t, err)
	expect("another secret", false, signed(t, jwt.SigningMethodHS256, []byte(secret+"x"), "", claims))
	expect("a key with no set", false, signed(t, jwt.SigningMethodEdDSA, keyOf("1"), "1", claims))
	expect("the secret itself", false, request("edge", "X-Api-Key", secret))
	expect("no token", false, request("edge"))
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	for words, c := range map[string]Config{
		"at least 32":      {JWTSecret: "secret"},
		"https://":         {Token: "t", JWKSURL: "http://issuer.example/keys"},
		"needs --token":    {JWKSURL: "https://issuer.example/keys"},
		"add --jwt-secret": {JWTAudience: "edge"},
		"with no path":     {CORSOrigins: []string{"https://app.example/page"}},
		"such as https://": {CORSOrigins: []string{"app.example"}},
		"any web site":     {CORSOrigins: []string{"*"}},
	} {
		if _, err := New(c, nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want %s", c, err, words)
		}
	}
}
