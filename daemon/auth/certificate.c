#include "daemon/auth/certificate.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct certificate {
    atomic_size_t references;
    gnutls_certificate_credentials_t credentials;
};

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

// These two return a status of GnuTLS.
static int find_expiry(const struct certificate *certificate, time_t *expiry)
{
    gnutls_x509_crt_t *chain;
    unsigned length;
    int status = gnutls_certificate_get_x509_crt(certificate->credentials, 0, &chain, &length);
    if (status < 0)
        return status;
    for (unsigned i = 0; i < length; i++) {
        time_t own = gnutls_x509_crt_get_expiration_time(chain[i]);
        *expiry = i == 0 || own < *expiry ? own : *expiry;
        gnutls_x509_crt_deinit(chain[i]);
    }
    gnutls_free(chain);
    return status;
}

static int parse(struct certificate *certificate, gnutls_datum_t chain, gnutls_datum_t key)
{
    int status = gnutls_certificate_allocate_credentials(&certificate->credentials);
    return status < 0 ? status
                      : gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain, &key,
                                                            GNUTLS_X509_FMT_PEM);
}

static void replace(struct certificate_slot *slot, struct certificate *certificate)
{
    pthread_mutex_lock(&slot->lock);
    struct certificate *old = slot->current;
    slot->current = certificate;
    pthread_mutex_unlock(&slot->lock);
    certificate_release(old);
}

bool certificate_load(struct certificate_slot *slot, const char *chain, const char *key,
                      struct error *error)
{
    struct certificate *certificate = calloc(1, sizeof *certificate);
    if (!certificate)
        return error_out_of_memory(error);
    certificate->references = 1;
    time_t expiry = 0;
    int status = parse(certificate, datum_of(chain), datum_of(key));
    status = status < 0 ? status : find_expiry(certificate, &expiry);
    if (status < 0) {
        certificate_release(certificate);
        return error_invalid(
            error, "--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: %s",
            gnutls_strerror(status));
    }
    replace(slot, certificate);
    slot->expiry = expiry;
    return true;
}

void certificate_unload(struct certificate_slot *slot)
{
    replace(slot, NULL);
}

struct certificate *certificate_present(struct certificate_slot *slot,
                                        struct MHD_Connection *handle)
{
    pthread_mutex_lock(&slot->lock);
    struct certificate *certificate = slot->current;
    certificate->references++;
    pthread_mutex_unlock(&slot->lock);
    // If this fails, so does the handshake.
    gnutls_credentials_set(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        GNUTLS_CRD_CERTIFICATE, certificate->credentials);
    return certificate;
}

void certificate_release(struct certificate *certificate)
{
    if (!certificate || --certificate->references)
        return;
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}
