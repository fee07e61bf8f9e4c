#include "workload/base/credentials.h"

#include <ctype.h>
#include <string.h>

/* The end of a name says what it is, and no ending below comes near this size. */
#define NAME_BYTES 96

/* So many letters and digits in a row, with some of each, are no word and no number. */
#define SHORTEST_RANDOM 16

/* Endings of names. One that starts with a dash is whole words; any other may be part of a word, as
 * in PGPASSWORD, and may be spelled with or without separators. */
static const char SURE[] =
    "password passwords passwd passphrase passcode secret token authorization bearer apikey "
    "apikeys accesskey secretkey accountkey authkey appkey applicationkey masterkey adminkey "
    "licensekey encryptionkey sharedkey sessionkey subscriptionkey storepass keypass sshpass "
    "requirepass dbpass masterauth -jwt -psk";
/* These name a file, a mode or a number as often. */
static const char LIKELY[] =
    "pwd credential credentials privatekey clientkey signingkey servicekey -secrets -creds -cookie "
    "-pass -pw -auth -passin -passout -pat";
/* Such an option may also pin threads or versions, or choose Erlang's. */
static const char CODES[] = "-pin pincode -otp -totp otpcode mfacode tokencode";
static const char PLACES[] = "cpu core numa node socket gpu";
static const char IN_QUERIES[] = "-key -sig signature -sessionid";
/* Of language models, compilers and tables. */
static const char HARMLESS[] =
    "-bos-token -eos-token -pad-token -unk-token -sep-token -cls-token -mask-token -stop-token "
    "-start-token -end-token -special-token -max-token -min-token -num-token -per-token "
    "-first-token -last-token -first-pass -second-pass -one-pass -two-pass -single-pass "
    "-multi-pass -run-pass -debug-pass -sort-key -primary-key -foreign-key -partition-key "
    "-cache-key -public-key -group-key -join-key";
/* They say in which form the value is, and not what it is. */
static const char FORMS[] = "value string str text plain plaintext raw hash hex base b";
static const char SWITCHES[] =
    "no ask prompt use skip show hide print with without enable disable allow generate";
static const char MODES[] = "true false yes no on off none auto basic digest trust";

struct name {
    char words[2 * NAME_BYTES + 1]; /* as in "-x-api-key" */
    char letters[NAME_BYTES + 1];   /* as in "xapikey" */
    bool is_switch;
    bool is_upper_case;
};

bool loom_is_among(const char *text, size_t size, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] == ' '))
        if (length == size && strncasecmp(words, text, size) == 0)
            return true;
    return false;
}

static bool ends_with_any(const struct name *name, const char *endings)
{
    for (size_t size; (size = strcspn(endings, " ")); endings += size + (endings[size] == ' ')) {
        const char *text = *endings == '-' ? name->words : name->letters;
        size_t length = strlen(text);
        if (length >= size && memcmp(text + length - size, endings, size) == 0)
            return true;
    }
    return false;
}

static void split(struct name *name, const unsigned char *text, size_t size)
{
    char *out = name->words;
    name->is_upper_case = true;
    for (size_t first = size > NAME_BYTES ? size - NAME_BYTES : 0, i = first; i < size; i++) {
        if (!isalpha(text[i]))
            continue;
        if (i == first || !isalpha(text[i - 1]) || (islower(text[i - 1]) && isupper(text[i])))
            *out++ = '-';
        *out++ = (char)(text[i] | 0x20);
        name->is_upper_case &= !islower(text[i]);
    }
    for (char *last; (last = strrchr(name->words, '-')); *last = '\0')
        if (!loom_is_among(last + 1, strlen(last + 1), FORMS))
            break;
    out = name->letters;
    for (const char *at = name->words; *at; at++)
        if (*at != '-')
            *out++ = *at;
    name->is_switch = loom_is_among(name->words + 1, strcspn(name->words + 1, "-"), SWITCHES);
}

static bool is_plainly_harmless(const char *value, size_t size)
{
    static const char *const files[] = {".json", ".pem", ".key", ".txt", ".yaml", ".yml"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        size_t length = strlen(files[i]);
        if (size > length && memcmp(value + size - length, files[i], length) == 0)
            return true;
    }
    size_t dots = 0;
    while (dots < size && dots < 2 && (value[dots] == '.' || value[dots] == '~'))
        dots++;
    return (dots < size && value[dots] == '/') || loom_is_among(value, size, MODES) ||
           (size && size <= 2 && isdigit((unsigned char)value[0]));
}

/* What is masked already may have been. */
static bool may_be_random(const char *value, size_t size)
{
    size_t letters = 0;
    size_t digits = 0;
    for (size_t i = 0; i < size; i++) {
        if (isalpha((unsigned char)value[i]))
            letters++;
        else if (isdigit((unsigned char)value[i]))
            digits++;
        else
            letters = digits = 0;
        if (letters && digits && letters + digits >= SHORTEST_RANDOM)
            return true;
    }
    return loom_is_among(value, size, LOOM_MASK);
}

static size_t span_of(const char *value, size_t size, int (*is_of_kind)(int))
{
    size_t length = 0;
    while (length < size && is_of_kind((unsigned char)value[length]))
        length++;
    return length;
}

/* Four digits or more, or a word with digits that is no place and no mask of CPUs. */
static bool may_be_code(const char *value, size_t size)
{
    size_t letters = span_of(value, size, isalpha);
    if (span_of(value, size, isdigit) == size)
        return size >= 4;
    if (size < 6 || strncasecmp(value, "0x", 2) == 0 || loom_is_among(value, letters, PLACES))
        return loom_is_among(value, size, LOOM_MASK);
    /* A YubiKey types 44 letters. */
    return span_of(value, size, isalnum) == size && (letters < size || size >= 32);
}

bool loom_is_credential(const char *text, size_t size, enum loom_binding binding, const char *value,
                        size_t value_size)
{
    struct name name = {0};
    split(&name, (const unsigned char *)text, size);
    if (!value_size || ends_with_any(&name, HARMLESS) ||
        (name.is_switch && binding == LOOM_BINDING_APART))
        return false;
    if (ends_with_any(&name, SURE))
        return !name.is_switch || !is_plainly_harmless(value, value_size);
    if (ends_with_any(&name, CODES))
        return may_be_code(value, value_size);
    /* A variable such as STRIPE_KEY. An option such as --key or --ssh-key is as often something
     * else, so there the value decides. */
    bool is_key =
        ends_with_any(&name, "-key") && (name.is_upper_case || may_be_random(value, value_size));
    return (is_key || ends_with_any(&name, LIKELY) ||
            (binding == LOOM_BINDING_QUERY && ends_with_any(&name, IN_QUERIES))) &&
           !is_plainly_harmless(value, value_size);
}
