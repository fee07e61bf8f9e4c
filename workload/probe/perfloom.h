/* Named regions for C, C++ and Fortran. Build with the flags that this prints:
 *
 *     perfloom config --cflags --libs
 *
 * Under `perfloom record`, or inside Python's `regions()`, each region gets its calls, its time and
 * its counts. Otherwise these functions do nothing. Any thread may call them, but no signal
 * handler. They never fail, and leave errno as it is.
 *
 * Fortran needs no declaration: call perfloom_region_begin("solve") */
#ifndef PERFLOOM_H
#define PERFLOOM_H

#ifdef __cplusplus
extern "C" {
#endif

/* `name` need not outlast the call. */
void perfloom_region_begin(const char *name);

/* Ends the calling thread's latest region of that name, or for NULL its innermost one. */
void perfloom_region_end(const char *name);

#ifdef __cplusplus
}

namespace perfloom
{

/* A region that lasts to the end of the scope. `name` has to last as long. */
class region
{
  public:
    explicit region(const char *name) : name_(name)
    {
        perfloom_region_begin(name_);
    }
    region(const region &) = delete;
    region &operator=(const region &) = delete;
    ~region()
    {
        perfloom_region_end(name_);
    }

  private:
    const char *name_;
};

} // namespace perfloom
#endif

#endif
