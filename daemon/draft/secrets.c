#include "draft/secrets.h"

#include <ctype.h>
#include <uninorm.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "rules/filter.h"

/* Each list has a space after every entry. */

/* Found anywhere, across separators too. */
static const char LONG_STEMS[] =
    "password passwd passphrase passcode secret token credential apikey privatekey socialsecurity nationalid "
    "passport accountnumber accountno routingnumber securitycode securityanswer securityquestion recoverycode "
    "backupcode resetcode accesscode authcode verificationcode verifycode confirmationcode activationcode invitecode "
    "twofactor mnemonic taxnumber driverlicen driverslicen connectionstring bankaccount authoriz authentic "
    "passwort kennwort contrasena contraseña motdepasse wachtwoord hasło lösenord şifre geheim пароль ключ токен "
    "密码 密碼 密钥 パスワード 暗証 비밀번호 ";
/* Found anywhere in a word. */
static const char STEMS[] = "hash salt key card pwd pswd passw psw crypt cipher digest nonce session sessid cookie "
                            "oauth bearer hmac totp cvv cvc jwt pepper signature ccnum pincode taxid senha haslo ";
/* Found at either end of a word. */
static const char AFFIXES[] = "ssn pass otp pw iban ";
/* Only as a whole word, or its plural. */
static const char WORDS[] = "pin pan cc ccn csc sid sess auth mfa tfa tin sin nino psk pem dsn seed csrf xsrf sha md "
                            "cred priv cert mdp clave ";
/* Everyday words that hold one of the above. */
static const char INNOCENTS[] = "keyword keyboard keynote monkey donkey turkey hockey jockey whiskey hashtag discard "
                                "wildcard postcard cardinal cardio secretary secretariat basalt passenger passage "
                                "passed passing passive passion compass bypass ";

static bool next_entry(const char **list, struct slice *entry)
{
    *entry = (struct slice){*list, strcspn(*list, " ")};
    *list += entry->size + (entry->size > 0);
    return entry->size > 0;
}

static bool holds_any(struct slice text, const char *list)
{
    for (struct slice entry; next_entry(&list, &entry);)
        if (memmem(text.data, text.size, entry.data, entry.size))
            return true;
    return false;
}

static bool is_secret_word(struct slice word)
{
    struct slice entry, singular = {word.data, word.size - (word.data[word.size - 1] == 's')};
    for (const char *list = WORDS; next_entry(&list, &entry);)
        if (slice_equal(word, entry) || slice_equal(singular, entry))
            return true;
    for (const char *list = AFFIXES; next_entry(&list, &entry);)
        if (slice_starts(word, entry) ||
            (word.size > entry.size && slice_equal(slice_after(word, word.size - entry.size), entry)))
            return true;
    return holds_any(word, STEMS);
}

/* How a name is cut into words: "pAsS" is one without regard to case, and "p4ss" is one with its digit read. */
enum spelling { SPELLING_CAMEL, SPELLING_PLAIN, SPELLING_DIGITS_AS_LETTERS, SPELLING_COUNT };

static bool starts_word(struct slice name, size_t i)
{
    return i > 0 && isupper((uint8_t)name.data[i]) &&
           (islower((uint8_t)name.data[i - 1]) || (i + 1 < name.size && islower((uint8_t)name.data[i + 1])));
}

/* Only at the start of a word: a "commonkey" is no monkey. */
static void blank_innocents(struct buf *words)
{
    struct slice entry;
    for (size_t i = 0; i < words->size; i++)
        for (const char *list = INNOCENTS; (i == 0 || words->data[i - 1] == ' ') && next_entry(&list, &entry);)
            if (slice_starts(slice_after(buf_slice(words), i), entry))
                memset(words->data + i, ' ', entry.size);
}

/* Lower-case words with spaces between, and none that is innocent. */
static void spell(struct slice name, enum spelling spelling, struct buf *words)
{
    static const char signs[] = "013457@$", letters[] = "oieastas";
    struct buf cut = {0};
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = (uint8_t)name.data[i];
        const char *sign = spelling == SPELLING_DIGITS_AS_LETTERS ? memchr(signs, byte, sizeof signs - 1) : NULL;
        if (spelling == SPELLING_CAMEL && starts_word(name, i))
            buf_add_char(&cut, ' ');
        buf_add_char(&cut, sign ? letters[sign - signs] : isalpha(byte) || byte >= 0x80 ? (char)byte : ' ');
    }
    filter_apply(FILTER_LOWER, buf_slice(&cut), words);
    blank_innocents(words);
    buf_free(&cut);
}

static bool is_secret_as(struct slice name, enum spelling spelling)
{
    struct buf words = {0}, joined = {0};
    bool found = false;
    spell(name, spelling, &words);
    buf_text(&words);
    for (char *rest = words.data, *word; (word = strtok_r(NULL, " ", &rest));) {
        found = found || is_secret_word(slice_of(word));
        buf_add_text(&joined, word);
    }
    found = found || holds_any(buf_slice(&joined), LONG_STEMS) || slice_is(buf_slice(&joined), "ssn");
    buf_free(&words);
    buf_free(&joined);
    return found;
}

bool secrets_in_column(const char *name)
{
    size_t size;
    char *plain = (char *)u8_normalize(UNINORM_NFKC, (const uint8_t *)name, strlen(name), NULL, &size);
    bool found = !plain || strcasestr(name, "2fa");
    for (enum spelling spelling = 0; !found && spelling < SPELLING_COUNT; spelling++)
        found = is_secret_as((struct slice){plain, size}, spelling);
    free(plain);
    return found;
}

bool secrets_in_table(const char *name)
{
    return secrets_in_column(name) || strcasestr(name, "vault");
}
