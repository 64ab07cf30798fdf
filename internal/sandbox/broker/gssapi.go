package broker

import (
	"errors"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// kerberos accepts RFC 4752 logins with AES keys and no security layer, as
// Kafka's clients ask for them: without mutual authentication.
func kerberos(keys *keytab.Keytab) step {
	return func(message []byte) ([]byte, step, error) {
		var token spnego.KRB5Token
		if err := token.Unmarshal(message); err != nil || !token.IsAPReq() {
			return nil, nil, errors.New("not a Kerberos ticket")
		}
		request := &token.APReq
		if ok, _, err := service.VerifyAPREQ(request, service.NewSettings(keys, service.DecodePAC(false))); !ok {
			return nil, nil, errors.Join(errors.New("the ticket was not accepted"), err)
		}
		key := request.Authenticator.SubKey
		if len(key.KeyValue) == 0 {
			key = request.Ticket.DecryptedEncPart.Key
		}
		return offerNoLayer(key, uint64(request.Authenticator.SeqNumber))
	}
}

// offerNoLayer sends the last challenge, whose signed answer ends the login.
func offerNoLayer(key types.EncryptionKey, sequence uint64) ([]byte, step, error) {
	const sentByAcceptor, noLayer = 0x01, 0x01
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, nil, err
	}
	offer := gssapi.WrapToken{
		Flags: sentByAcceptor, EC: uint16(cipher.GetHMACBitLength() / 8),
		SndSeqNum: sequence, Payload: []byte{noLayer, 0, 0, 0},
	}
	if err := offer.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, nil, err
	}
	reply, err := offer.Marshal()
	return reply, func(message []byte) ([]byte, step, error) {
		var choice gssapi.WrapToken
		if err := choice.Unmarshal(message, false); err != nil {
			return nil, nil, err
		}
		_, err := choice.Verify(key, keyusage.GSSAPI_INITIATOR_SEAL)
		return nil, nil, err
	}, err
}
